import { readFileSync } from "node:fs";
import { publint } from "publint";
import { expect, test } from "vitest";
import { expectToWork, installPacked, pack, userProject } from "./user-project.js";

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
  const project = userProject();
  await installPacked(project);

  await expectToWork(project);
});
