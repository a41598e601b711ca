import { createInterface } from "node:readline";

/**
 * Hands each delivery to handle, until the input ends.
 * @param {(event: {id: string, account: string, amount: number}) => Promise<unknown>} handle
 */
export function serve(handle) {
  createInterface({ input: process.stdin })
    .on("line", async (line) => {
      const { delivery, body } = JSON.parse(line);
      try {
        await handle(body);
        console.log(JSON.stringify({ delivery, ack: true }));
      } catch (error) {
        console.log(JSON.stringify({ delivery, ack: false, error: error.message }));
      }
    })
    .on("close", () => process.exit());
}
