// Verifies each request with the provider's own library, and answers with the id that it carried.
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import "@shopify/shopify-api/adapters/node";
import { verify } from "@octokit/webhooks-methods";
import { ApiVersion, LogSeverity, shopifyApi } from "@shopify/shopify-api";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";

const secret = process.env.SECRET;

const providers = {
  "/stripe": (request, body) => Stripe.webhooks.constructEvent(body, request.headers["stripe-signature"], secret).id,
  "/github": async (request, body) =>
    (await verify(secret, body, request.headers["x-hub-signature-256"])) && request.headers["x-github-delivery"],
  "/shopify": async (rawRequest, rawBody) => {
    const shopify = shopifyApi({
      apiKey: "key",
      apiSecretKey: secret,
      apiVersion: ApiVersion.January26,
      hostName: "localhost",
      isEmbeddedApp: false,
      logger: { level: LogSeverity.Error },
    });
    const result = await shopify.webhooks.validate({ rawBody, rawRequest });
    return result.valid && result.webhookId;
  },
  "/standard-webhooks": (request, body) => new Webhook(secret).verify(body, request.headers) && request.headers["webhook-id"],
};

createServer(async (request, response) => {
  const body = (await buffer(request)).toString();
  try {
    const id = await providers[request.url](request, body);
    response.writeHead(id ? 200 : 401).end(id || "");
  } catch (error) {
    response.writeHead(401).end(error.message);
  }
}).listen(process.env.PORT, "127.0.0.1");
