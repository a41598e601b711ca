// Credits accounts with postgres.js.
import postgres from "postgres";
import { serve } from "./stdio.js";

const sql = postgres(process.env.DATABASE_URL);

serve(({ id, account, amount }) =>
  sql.begin(async (tx) => {
    // The outer sql is not in the transaction, so its mark is never rolled back.
    const db = process.env.BROKEN ? sql : tx;
    const marked = await db`INSERT INTO processed_events (id) VALUES (${id}) ON CONFLICT DO NOTHING`;
    if (marked.count) {
      await tx`UPDATE accounts SET balance = balance + ${amount} WHERE id = ${account}`;
    }
  }),
);
