import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/database.js";
import { pages, root, samplesOf } from "./markdown.js";

test("every TypeScript sample compiles against the built package", () => {
  const project = temporaryFolder();
  mkdirSync(join(project, "node_modules"));
  for (const name of readdirSync(join(root, "node_modules"))) {
    symlinkSync(join(root, "node_modules", name), join(project, "node_modules", name));
  }
  symlinkSync(root, join(project, "node_modules/everloop"));
  const compilerOptions = {
    target: "es2022",
    lib: ["es2024", "esnext.disposable"],
    module: "nodenext",
    moduleDetection: "force",
    types: ["node"],
    strict: true,
    skipLibCheck: true,
    noEmit: true,
  };
  writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  for (const page of pages) {
    for (const { line, code } of samplesOf(page)) {
      // Padded, so that an error gives the line of the page.
      writeFileSync(join(project, `${page.replaceAll("/", "-")}-${line}.ts`), "\n".repeat(line) + code);
    }
  }

  const tsc = join(root, "node_modules/typescript/bin/tsc");
  const { status, stdout } = spawnSync(process.execPath, [tsc, "--pretty", "false"], {
    cwd: project,
    encoding: "utf8",
  });

  expect(samplesOf("README.md")).not.toHaveLength(0);
  expect(stdout).toBe("");
  expect(status).toBe(0);
});

test("every link between the project's files leads somewhere", () => {
  const broken = pages.flatMap((page) => {
    const prose = readFileSync(join(root, page), "utf8").replace(/```[\s\S]*?```|`[^`\n]*`/g, "");
    const targets = [...prose.matchAll(/\]\((?![a-z]+:)([^)#\s]+)/g)].map((match) => match[1]);
    return targets.filter((target) => !existsSync(join(root, dirname(page), target))).map((to) => `${page} → ${to}`);
  });

  expect(broken).toEqual([]);
});
