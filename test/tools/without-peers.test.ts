import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/database.js";

const PEERS = /@modelcontextprotocol|echarts|quickjs-emscripten/;

const PROGRAM = `import { calculate, chartTool, codeTool, mcpTools } from "everloop/tools";
console.log(calculate.name);
for (const make of [chartTool, codeTool, () => mcpTools({ name: "a", command: "a" })]) {
  try { await make(); } catch (error) { console.log(String(error)); }
}`;

test("without the optional peers the tool box loads, its types need none, and each tool names its package", () => {
  const folder = temporaryFolder();
  for (const path of ["dist", "package.json"]) cpSync(path, join(folder, path), { recursive: true });
  mkdirSync(join(folder, "node_modules"));
  for (const name of readdirSync("node_modules").filter((name) => !PEERS.test(name))) {
    symlinkSync(resolve("node_modules", name), join(folder, "node_modules", name));
  }
  for (const file of ["use.js", "use.ts"]) writeFileSync(join(folder, file), PROGRAM);
  // A runner may set NODE_PATH, through which the peers would be found.
  const options = { cwd: folder, encoding: "utf8", env: { PATH: process.env.PATH } } as const;

  expect(execFileSync(process.execPath, ["use.js"], options).trim().split("\n")).toEqual([
    "calculate",
    expect.stringMatching(/Run: npm install echarts$/),
    expect.stringMatching(/Run: npm install quickjs-emscripten$/),
    expect.stringMatching(/Run: npm install @modelcontextprotocol\/client$/),
  ]);

  const flags = "--noEmit --strict --module nodenext --target esnext --types node --listFiles use.ts".split(" ");
  const { stdout } = spawnSync(process.execPath, [resolve("node_modules/typescript/bin/tsc"), ...flags], options);
  expect(stdout).toContain("dist/tools/index.d.ts");
  expect(stdout).not.toMatch(/^(use\.ts|dist\/tools\/).*error/m);
});
