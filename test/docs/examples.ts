// The `@example` blocks in the source's comments.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./markdown.js";

const readJson = (path: string) => JSON.parse(readFileSync(join(root, path), "utf8"));

export const sourceFiles: string[] = readJson("tsconfig.json")
  .include.flatMap((entry: string) =>
    entry.endsWith(".ts")
      ? entry
      : readdirSync(join(root, entry), { recursive: true }).map((file) => `${entry}/${file}`),
  )
  .filter((path: string) => path.endsWith(".ts") && !path.startsWith("prisma/generated"));

/** Each with the line of its tag. An example runs to the next tag, or to the end of its comment. */
export function examplesOf(file: string) {
  const text = readFileSync(join(root, file), "utf8");
  return [...text.matchAll(/\* @example.*\n([\s\S]*?)(?=^ *\*(?: @\w|\/))/gm)].map((match) => ({
    line: text.slice(0, match.index).split("\n").length,
    code: (match[1] as string).replace(/^ *\* ?(```.*)?/gm, ""),
  }));
}

/** What an example may use without declaring it: zod, every exported value, and one of each handle. */
export async function declarationsForExamples() {
  const types: Record<string, string> = { z: 'typeof import("zod").z' };
  for (const path of Object.keys(readJson("package.json").exports).filter((path) => !path.endsWith(".json"))) {
    const entry = `everloop${path.slice(1)}`;
    for (const name of Object.keys(await import(entry))) types[name] = `typeof import("${entry}").${name}`;
  }
  const handles = {
    client: "Client",
    session: "Session",
    turn: "Turn",
    assistant: "Assistant",
    memory: "Memory",
    ctx: "ToolContext",
  };
  for (const [name, type] of Object.entries(handles)) types[name] = `import("everloop").${type}`;
  return Object.entries(types)
    .map(([name, type]) => `declare const ${name}: ${type};`)
    .join("\n");
}
