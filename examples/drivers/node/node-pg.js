// Credits accounts through a node-postgres pool.
import pg from "pg";
import { serve } from "./stdio.js";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
pool.on("error", console.error);
pool.on("connect", (client) => client.on("error", console.error));

serve(async ({ id, account, amount }) => {
  const client = await pool.connect();
  try {
    await client.query("BEGIN");
    const marked = await client.query("INSERT INTO processed_events (id) VALUES ($1) ON CONFLICT DO NOTHING", [id]);
    if (marked.rowCount) {
      // The pool runs a query on another connection, outside the transaction.
      const db = process.env.BROKEN ? pool : client;
      await db.query("UPDATE accounts SET balance = balance + $1 WHERE id = $2", [amount, account]);
    }
    await client.query("COMMIT");
  } catch (error) {
    await client.query("ROLLBACK");
    throw error;
  } finally {
    client.release();
  }
});
