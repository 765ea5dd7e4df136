import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { publint } from "publint";
import { expect, test } from "vitest";
import { root } from "../docs/markdown.js";
import { expectToWork, pack, userProject } from "./user-project.js";

const SQLITE = "node_modules/better-sqlite3";
const SQLITE_ADDON = `${SQLITE}/build/Release/better_sqlite3.node`;

test("the tarball holds only the built package, and publint finds no fault", async () => {
  const { tarball, files } = await pack();
  const { messages } = await publint({
    pack: { tarball: new Uint8Array(readFileSync(tarball)).buffer },
    level: "warning",
  });

  expect(messages).toEqual([]);
  expect(files.filter((path) => !path.startsWith("dist/")).sort()).toEqual(["LICENSE", "README.md", "package.json"]);
});

test("the tarball, installed in an empty folder, runs the README's first example", { timeout: 400_000 }, async () => {
  // SQLite's addon is copied from the checkout, to spare a second compile. `npm run test:install` compiles it.
  const { version } = JSON.parse(readFileSync(join(root, SQLITE, "package.json"), "utf8"));
  const project = userProject({ manifest: { overrides: { "better-sqlite3": version } } });
  await project.run("npm", ["install", "--ignore-scripts", "--prefer-offline", "--no-audit", (await pack()).tarball]);
  cpSync(join(root, SQLITE_ADDON), join(project.cwd, SQLITE_ADDON));

  await expectToWork(project);
});
