// A process that prints the files in a folder that hold any of the texts on its input. The kit cannot read them itself:
// closing a file drops all of a process's locks on it, SQLite's included.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";

const { folder, texts } = (await json(process.stdin)) as { folder: string; texts: string[] };

function holdsAny(name: string): boolean {
  try {
    const bytes = readFileSync(join(folder, name));
    return texts.some((text) => bytes.includes(text));
  } catch (error) {
    // A folder, or a journal that has just been removed.
    if (["EISDIR", "ENOENT"].includes(`${(error as NodeJS.ErrnoException).code}`)) return false;
    throw error;
  }
}

console.log(JSON.stringify(readdirSync(folder, { recursive: true, encoding: "utf8" }).filter(holdsAny)));
