// `npm run test:next`: examples/next with the packed package, in the real Next.js and Chromium.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { cpSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { expect, inject, onTestFinished, test } from "vitest";
import { uniqueId } from "../support/app.js";
import { dialects, freshDatabaseUrl, temporaryFolder } from "../support/database.js";
import { installExample, NEXT, startWeb } from "./project.js";
import { variablesOf, visit } from "./story.js";

function freshSettings(dialect?: (typeof dialects)[number]) {
  const temporal = { address: inject("temporalAddress") };
  return { databaseUrl: freshDatabaseUrl(dialect), taskQueue: uniqueId("queue"), temporal };
}

function addRoute(cwd: string, name: string, code: string) {
  mkdirSync(join(cwd, "app", name), { recursive: true });
  writeFileSync(join(cwd, "app", name, "route.ts"), code);
}

test("with no configuration, the example builds and serves a whole visit, on ai 6 and the embedded Temporal", async () => {
  const { cwd, run } = await installExample();
  addRoute(
    cwd,
    "imports",
    `import { estimateTokens, startEverloop } from "everloop";
    import * as tools from "everloop/tools";
    export const GET = async () => Response.json({
      tokens: estimateTokens("Hello there"),
      hasTools: "askUser" in tools,
      worker: await (async () => startEverloop({ assistants: [] }))().catch((error) => error.message),
    });`,
  );
  const { stdout, stderr } = await run("node", [NEXT, "build"]);
  expect(stdout + stderr).not.toMatch(/warning/i);

  const settings = { home: temporaryFolder() };
  const { url } = await startWeb(cwd, [NEXT, "start"], variablesOf(settings));

  await visit(url, cwd, settings);
  expect(await (await fetch(`${url}/imports`)).json()).toEqual({
    tokens: 2,
    hasTools: true,
    worker: expect.stringContaining("everloop worker"),
  });
});

test.each([
  ["Turbopack", [], dialects.at(-1)],
  ["webpack", ["--webpack"], dialects[0]],
] as const)(
  "a standalone build by %s serves it from another folder, on ai 7 and with encryption",
  async (_, flags, dialect) => {
    const { cwd, run } = await installExample(["ai@7.0.187", "@ai-sdk/react@4.0.192"]);
    writeFileSync(join(cwd, "next.config.mjs"), 'export default { output: "standalone" };');
    await run("node", [NEXT, "build", ...flags]);
    const [deployed, moved] = [temporaryFolder(), join(temporaryFolder(), "moved")];
    cpSync(join(cwd, ".next/standalone"), deployed, { recursive: true, verbatimSymlinks: true });
    cpSync(join(cwd, ".next/static"), join(deployed, ".next/static"), { recursive: true });
    // So that no path from the build leads anywhere.
    renameSync(cwd, moved);

    const settings = { ...freshSettings(dialect), encryptionKeys: [randomBytes(32).toString("hex")] };
    const { url } = await startWeb(deployed, ["server.js"], variablesOf(settings));

    await visit(url, moved, settings);
  },
);

/** Stands before Temporal, and counts the connections that reach it. */
async function countConnections(address: string) {
  const [host, port] = address.split(":");
  let count = 0;
  const proxy = createServer((socket) => {
    count++;
    pipeline(socket, connect(Number(port), host), socket, () => {});
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  return { address: `127.0.0.1:${(proxy.address() as AddressInfo).port}`, count: () => count };
}

test("next dev serves it too, and reloading a route opens no client, where connect() opens one each time", async () => {
  const { cwd } = await installExample();
  const settings = freshSettings();
  const temporal = await countConnections(settings.temporal.address);
  const { url } = await startWeb(cwd, [NEXT, "dev"], variablesOf({ ...settings, temporal }));
  await visit(url, cwd, settings);

  async function reloadThrice(opener: string) {
    for (const edition of [1, 2, 3]) {
      const id = uniqueId();
      addRoute(
        cwd,
        "probe",
        `import { ${opener} } from "everloop/client";
        const client = await ${opener}();
        globalThis.clients = (globalThis.clients ?? new Set()).add(client);
        export const POST = () => Response.json(globalThis.clients.size);
        export const GET = async () => new Response((await client.startSession("shop", "${id}")).id + " ${edition}");`,
      );
      await expect.poll(async () => (await fetch(`${url}/probe`)).text()).toBe(`${id} ${edition}`);
    }
    return (await fetch(`${url}/probe`, { method: "POST" })).json();
  }

  expect([await reloadThrice("sharedClient"), temporal.count()]).toEqual([1, 1]);
  expect(await reloadThrice("connect")).toBeGreaterThanOrEqual(4);
});
