// The files that `everloop init` writes.

export const APP = `import { createAssistant, defineTool, type EverloopOptions, ToolError } from "everloop";
import { z } from "zod";

const orders = new Map([["A7", { item: "A bicycle bell", status: "shipped" }]]);

export const findOrder = defineTool({
  name: "find_order",
  description: "Look up an order by its id.",
  input: z.object({ id: z.string() }),
  run({ id }) {
    const order = orders.get(id);
    if (!order) throw new ToolError(\`There is no order \${id}.\`);
    return order;
  },
});

export const support = createAssistant({
  name: "support",
  model: process.env.EVERLOOP_MODEL || "gpt-6-luna",
  systemMessage: "You help the customers of a bicycle shop.",
  tools: [findOrder],
  titles: true,
});

export default { assistants: [support] } satisfies EverloopOptions;
`;

export function testOf(appModule: string): string {
  return `import assert from "node:assert/strict";
import { after, test } from "node:test";
import { calls, runTool, startTestApp } from "everloop/testing";
import options, { findOrder, support } from "./${appModule}";

// Only the model is scripted, so these tests need no key. They share one worker.
const app = await startTestApp(options);
after(() => app.close());

test("an order is found by its id", async () => {
  assert.equal((await runTool(findOrder, { id: "A7" })).status, "shipped");
  await assert.rejects(runTool(findOrder, { id: "Z9" }), /no order Z9/);
});

test("the model is told what the tool found", async () => {
  const session = await app.session(support, [calls("find_order", { id: "A7" }), "It is on its way."]);

  const { response } = await session.processMessage("Where is order A7?");

  assert.equal(response, "It is on its way.");
  assert.match(app.model.requests[1]?.toolResults[0] ?? "", /shipped/);
});
`;
}

export const DOTENV = `# A key for OpenAI:
OPENAI_API_KEY=
# Or any server that speaks its API, such as Ollama at http://localhost:11434/v1, and one of its models:
OPENAI_BASE_URL=
EVERLOOP_MODEL=
# Keeps this project's sessions apart from those of others.
EVERLOOP_HOME=.everloop
`;

export const IGNORED = ["node_modules", ".env", ".everloop"];

export const TSCONFIG = {
  compilerOptions: {
    target: "es2022",
    lib: ["es2024", "esnext.disposable"],
    module: "nodenext",
    types: ["node"],
    strict: true,
    skipLibCheck: true,
    noEmit: true,
  },
};
