// The shop, on workers that also serve an assistant whose every tool misbehaves.
import { setTimeout as delay } from "node:timers/promises";
import { createAssistant, defineTool } from "everloop";
import { z } from "zod";
import shop from "../../test/crash/shop-app.js";

const STALL_MS = 8000;
const never = () => new Promise(() => {});

const runs = {
  reject() {
    Promise.reject(new Error("A forgotten request"));
    return never();
  },
  throw_later() {
    setTimeout(() => JSON.parse("{"));
    return never();
  },
  exit: () => process.exit(3),
  bad_query: (_input, ctx) => ctx.query('SELECT * FROM "SSL_orders"'),
  bad_commit: (_input, ctx) => ctx.commit((tx) => tx.execute("COMMIT")),
  flood(_input, ctx) {
    for (let count = 0; ; count++) {
      ctx.progress(`Reminder ${count}`);
      ctx.schedule({ text: "Again", at: new Date(Date.now() + 3600_000) });
    }
  },
  stall(_input, { attempt }) {
    if (attempt === 1) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, STALL_MS);
  },
  hold: (_input, { signal }) => delay(3600_000, undefined, { signal }),
};

const tools = Object.entries(runs).map(([name, run]) =>
  defineTool({ name, description: name, input: z.object({}), maxAttempts: 1, timeout: "1h", run }),
);

export default {
  assistants: [...shop.assistants, createAssistant({ name: "hostile", model: "hostile", memory: false, tools })],
};
