// Credits payments from a pg-boss queue. Usage: node worker.js migrate|send|plain|guarded
import pg from "pg";
import PgBoss from "pg-boss";

/** @typedef {{id: string, account: string, amount: number}} Payment */

const mode = process.argv[2];
const working = mode === "plain" || mode === "guarded";
const connectionString = process.env.DATABASE_URL;
const pool = new pg.Pool({ connectionString }).on("error", console.error);
// The intervals are the shortest that pg-boss allows.
const boss = new PgBoss({ connectionString, schedule: false, supervise: working, maintenanceIntervalSeconds: 1 });
boss.on("error", console.error);

const PLAIN = "UPDATE accounts SET balance = balance + $1 WHERE id = $2";
const GUARDED = `WITH first AS (INSERT INTO processed VALUES ($3) ON CONFLICT DO NOTHING RETURNING 1)
  ${PLAIN} AND EXISTS (SELECT FROM first)`;

/** @param {PgBoss.Job<Payment>[]} jobs */
async function credit([{ data }]) {
  if (mode === "guarded") {
    await pool.query(GUARDED, [data.amount, data.account, data.id]);
  } else {
    await pool.query(PLAIN, [data.amount, data.account]);
  }
}

await boss.start();
if (working) {
  await boss.work("payments", { pollingIntervalSeconds: 0.5 }, credit);
} else {
  if (mode === "migrate") {
    await boss.createQueue("payments");
  } else {
    await boss.send("payments", JSON.parse(process.env.EVENT_BODY ?? ""), { expireInSeconds: 1, retryLimit: 10 });
  }
  await boss.stop({ graceful: false });
}
