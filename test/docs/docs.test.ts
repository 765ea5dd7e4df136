import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/database.js";
import { declarationsForExamples, examplesOf, sourceFiles } from "./examples.js";
import { pages, root, samplesOf } from "./markdown.js";

type Samples = { line: number; code: string }[];

/** Compiles each file's samples, each as a module of its own, in a project that has the built package installed. */
function compile(files: string[], samplesIn: (file: string) => Samples, declarations = "") {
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
  writeFileSync(join(project, "globals.d.ts"), declarations);
  for (const file of files) {
    for (const { line, code } of samplesIn(file)) {
      // Padded, so that an error gives the line of the file.
      writeFileSync(join(project, `${file.replaceAll("/", "-")}-${line}.ts`), "\n".repeat(line) + code);
    }
  }

  const tsc = join(root, "node_modules/typescript/bin/tsc");
  const { status, stdout } = spawnSync(process.execPath, [tsc, "--pretty", "false"], {
    cwd: project,
    encoding: "utf8",
  });
  return { status, stdout };
}

test("every TypeScript sample compiles against the built package", () => {
  expect(samplesOf("README.md")).not.toHaveLength(0);
  // What a sample declares of the package would hold for all the others.
  for (const declares of [false, true]) {
    const chosen = (page: string) => samplesOf(page).filter(({ code }) => code.includes("declare module") === declares);
    expect(compile(pages, chosen)).toEqual({ status: 0, stdout: "" });
  }
});

test("every @example compiles against the built package", async () => {
  expect(examplesOf("client/session.ts")).not.toHaveLength(0);
  expect(compile(sourceFiles, examplesOf, await declarationsForExamples())).toEqual({ status: 0, stdout: "" });
});

test("the Next.js guide shows the code of the example that is tested", () => {
  const unindented = (code: string) => code.replace(/^ +/gm, "");
  const files = spawnSync("git", ["ls-files"], { cwd: join(root, "examples/next"), encoding: "utf8" })
    .stdout.trim()
    .split("\n");
  const example = files.map((file) => unindented(readFileSync(join(root, "examples/next", file), "utf8"))).join("");
  const shown = [...readFileSync(join(root, "docs/next.md"), "utf8").matchAll(/^```tsx?\n([\s\S]*?)^```/gm)];

  expect(shown).not.toHaveLength(0);
  for (const [, code] of shown) expect(example).toContain(unindented(code));
});

test("every link between the project's files leads somewhere", () => {
  const broken = pages.flatMap((page) => {
    const prose = readFileSync(join(root, page), "utf8").replace(/```[\s\S]*?```|`[^`\n]*`/g, "");
    const targets = [...prose.matchAll(/\]\((?![a-z]+:)([^)#\s]+)/g)].map((match) => match[1]);
    return targets.filter((target) => !existsSync(join(root, dirname(page), target))).map((to) => `${page} → ${to}`);
  });

  expect(broken).toEqual([]);
});
