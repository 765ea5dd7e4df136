import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const root = join(import.meta.dirname, "../..");

export const pages = [
  "README.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(root, "docs"), { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".md"))
    .map((file) => join("docs", file)),
];

/** A page's TypeScript samples, each with the line of its opening fence. */
export function samplesOf(page: string) {
  const text = readFileSync(join(root, page), "utf8");
  return [...text.matchAll(/^( *)```(?:ts|typescript)\b.*\n([\s\S]*?)^\1```/gm)].map((match) => ({
    line: text.slice(0, match.index).split("\n").length,
    code: match[2],
  }));
}
