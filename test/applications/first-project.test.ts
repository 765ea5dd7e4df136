import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { calls, startScriptedModel } from "everloop/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { everloop, MAIN, start } from "../cli/command.js";
import { root } from "../docs/markdown.js";
import { callerOf, TOKEN } from "../server/support.js";
import { temporaryFolder } from "../support/database.js";

/** What `npm install` would leave, without the registry. `npm run test:install` does the real thing. */
async function newProject() {
  const cwd = join(temporaryFolder(), "my shop");
  expect((await everloop(["init", cwd])).status).toBe(0);
  const { dependencies, devDependencies } = JSON.parse(readFileSync(join(cwd, "package.json"), "utf8"));
  mkdirSync(join(cwd, "node_modules/@types"), { recursive: true });
  for (const [name, version] of Object.entries<string>({ ...dependencies, ...devDependencies })) {
    symlinkSync(
      version.startsWith("file:") ? version.slice(5) : join(root, "node_modules", name),
      join(cwd, "node_modules", name),
    );
  }
  return cwd;
}

test("init writes a project whose test passes with no key, whatever servers the environment names", async () => {
  const cwd = await newProject();
  const env = { TEMPORAL_ADDRESS: "not an address", EVERLOOP_DATABASE_URL: "mysql://not-for-tests" };
  writeFileSync(
    join(cwd, "types.ts"),
    `import { type Session, type ToolContext, type ToolInput, type ToolResult } from "everloop";
    import type { findOrder } from "./app.js";
    declare module "everloop" {
      interface EnvTypes { seats: number }
      interface SecretTypes { token: string }
    }
    declare const ctx: ToolContext, session: Session, order: ToolResult<typeof findOrder>, input: ToolInput<typeof findOrder>;
    export const typed: [number?, string?, string?, string?, Date?] = [ctx.env.get("seats"), ctx.secrets.token, order.item, input.id, ctx.env.get<Date>("other")];
    // @ts-expect-error
    ctx.env.set("seats", "two");
    // @ts-expect-error
    ctx.secrets.tokn;
    // @ts-expect-error
    session.send("Hi", { secrets: { tokn: "t" } });
    // @ts-expect-error
    order.price;`,
  );

  const types = await start(process.execPath, ["node_modules/typescript/bin/tsc"], { cwd }).ended;
  const tests = await start(process.execPath, ["--import", "tsx", "--test", "--test-reporter=tap", "app.test.ts"], {
    cwd,
    env,
  }).ended;

  expect(types).toMatchObject({ status: 0, stdout: "" });
  expect(tests).toMatchObject({ status: 0, stdout: expect.stringContaining("# pass 2") });
  expect((await everloop(["init", cwd])).stderr).toContain("exists already");
});

test("init keeps all that a project has", async () => {
  const cwd = temporaryFolder();
  writeFileSync(
    join(cwd, "package.json"),
    `\uFEFF${JSON.stringify({ name: "mine", scripts: { dev: "next dev" }, dependencies: { zod: "4.1.0" } })}`,
  );
  writeFileSync(join(cwd, ".env"), "MINE=1");
  writeFileSync(join(cwd, ".gitignore"), "node_modules\r\ndist");

  await everloop(["init"], { cwd });

  const read = (name: string) => readFileSync(join(cwd, name), "utf8");
  expect(JSON.parse(read("package.json"))).toMatchObject({
    name: "mine",
    scripts: { dev: "next dev", "dev:assistant": "everloop dev app.mts", test: "tsx --test app.test.mts" },
    dependencies: { zod: "4.1.0" },
  });
  expect([read(".env"), read(".gitignore")]).toEqual(["MINE=1", "node_modules\r\ndist\n.env\n.everloop\n"]);
  expect(readdirSync(cwd)).toContain("app.mts");
});

test("dev reloads when an imported module or .env changes, outlives a broken edit, and an open turn goes on", async () => {
  const cwd = await newProject();
  await using model = await startScriptedModel(({ step, toolResults, model }) =>
    step === 0 ? calls("word") : `${toolResults} from ${model}`,
  );
  const write = (name: string, text: string) => writeFileSync(join(cwd, name), text);
  const dotenv = (name: string) =>
    write(".env", `OPENAI_BASE_URL=${model.baseURL}\nEVERLOOP_MODEL=${name}\nEVERLOOP_TOKEN=${TOKEN}`);
  dotenv("first");
  write("word.ts", 'export const word = "old";');
  write(
    "main.ts",
    `import { defineTool } from "everloop";
    import { z } from "zod";
    import options, { support } from "./app.js";
    import { word } from "./word.js";
    support.addTool(defineTool({ name: "word", description: "", input: z.object({}), needsApproval: true, run: () => word }));
    export default options;`,
  );
  const dev = start(process.execPath, [MAIN, "dev", "main.ts", "--port", "0"], {
    cwd,
    env: { EVERLOOP_HOME: join(cwd, "home") },
  });
  onTestFinished(() => void dev.child.kill());
  let printed = "";
  dev.child.stdout.on("data", (text) => {
    printed += text;
  });
  await dev.prints("Worker ready");
  const api = callerOf(/API +(\S+)\/v1/.exec(printed)?.[1] as string);
  const temporalOf = () => readFileSync(join(cwd, "home/temporal/server.json"), "utf8");
  const temporal = temporalOf();
  await api.post("/sessions", { assistant: "support", id: "s" });
  await api.post("/sessions/s/messages", { text: "Hi", id: "m" });
  await model.waitForRequest();

  write("word.ts", "export const word = ;");
  await dev.prints("Mend that and save");
  const approval = await vi.waitUntil(async () => (await api.get("/approvals")).items[0], 30_000);
  write("word.ts", 'export const word = "new";');
  dotenv("second");
  await dev.prints("Worker ready");
  await api.post(`/sessions/s/approvals/${approval.id}`, { approved: true });

  expect((await api.get("/sessions/s/turns/m/result")).response).toBe("new from second");
  expect(temporalOf()).toBe(temporal);
  dev.child.kill("SIGINT");
  expect((await dev.ended).status).toBe(0);
});
