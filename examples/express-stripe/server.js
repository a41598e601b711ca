// Tops up a wallet for each Stripe payment. The argument names the handler: broken or fixed.
import express from "express";
import pg from "pg";
import Stripe from "stripe";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
pool.on("error", console.error);

/**
 * One statement, so the event's id and the money are stored together or not at all.
 * @param {Stripe.PaymentIntentSucceededEvent} event
 */
async function topUp({ id, data: { object: payment } }) {
  await pool.query(
    `WITH fresh AS (INSERT INTO stripe_events (id) VALUES ($1) ON CONFLICT DO NOTHING RETURNING id)
     INSERT INTO wallets SELECT $2, $3 FROM fresh
     ON CONFLICT (customer) DO UPDATE SET cents = wallets.cents + excluded.cents`,
    [id, payment.customer, payment.amount_received],
  );
}

/** @type {Record<string, express.RequestHandler>} */
const handlers = {
  // Stripe sends nothing again after a 200, so a failure from there on loses the payment.
  broken(_request, response) {
    response.sendStatus(200);
    topUp(response.locals.event).catch(console.error);
  },
  async fixed(_request, response) {
    await topUp(response.locals.event);
    response.sendStatus(200);
  },
};

/** @type {express.RequestHandler} */
function verify(request, response, next) {
  try {
    const signature = request.get("Stripe-Signature");
    response.locals.event = Stripe.webhooks.constructEvent(request.body, signature, process.env.STRIPE_WEBHOOK_SECRET);
  } catch (error) {
    return response.status(400).json({ error: error.message });
  }
  return response.locals.event.type === "payment_intent.succeeded" ? next() : response.sendStatus(200);
}

express()
  .post("/webhooks", express.raw({ type: "application/json" }), verify, handlers[process.argv[2]])
  .listen(process.env.PORT, "127.0.0.1");
