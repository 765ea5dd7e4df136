import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { digestLine, ROOT, releases } from "./fixtures.js";

const lines = readFileSync(join(ROOT, "test/released/SHA256SUMS"), "utf8").trim().split("\n");
const paths = lines.map((line) => line.split("  ")[1] as string);

test("no fixture or migration of a release has changed", () => {
  expect(paths.map(digestLine)).toEqual(lines);
});

test("every fixture of a release has a digest", () => {
  const folders = releases.map((release) => `test/released/${release}`);
  const stored = folders.flatMap((folder) => readdirSync(join(ROOT, folder)).map((name) => `${folder}/${name}`));

  expect(releases).toContain("0.1.0");
  expect(paths).toEqual(expect.arrayContaining(stored));
});
