import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { ARGUMENTS, type Fields, field, type Shape, type Surface } from "./shape.js";

function flagsOf(entry: string): [string, Shape][] {
  const [usage = ""] = entry.split(/ {2,}/);
  const choices = /choices: ((?:"[^"]*",?\s*)+)/.exec(entry)?.[1]?.match(/"[^"]*"/g);
  const value = usage.includes("<") ? (choices ?? "string") : usage.includes("[") ? ["string", "true"] : "true";
  return (usage.match(/(?<=^|\s)--?[\w-]+/g) ?? []).map((flag) => [field(flag, true), value]);
}

/** Every command with its arguments and flags, as `--help` shows them. `root` holds a built package. */
export async function readCommands(root: string): Promise<Surface> {
  const main = join(root, JSON.parse(readFileSync(join(root, "package.json"), "utf8")).bin.everloop);

  async function read(words: string[]): Promise<[string, Shape][]> {
    const { stdout } = await promisify(execFile)(process.execPath, [main, ...words, "--help"]);
    const [usage = "", ...entries] = stdout.split(/\n {2}(?=\S)/);
    const places = (usage.split("\n")[0]?.match(/[<[][\w.-]+[>\]]/g) ?? []).filter((place) => place !== "[options]");
    const input: Fields = Object.fromEntries([
      ...places.map((place, index) => [field(`${index}`, place.startsWith("[")), "string"]),
      ...entries.filter((entry) => entry.startsWith("-")).flatMap(flagsOf),
    ]);
    const commands = places.includes("[command]")
      ? entries.flatMap((entry) => /^(?!help\b)[a-z][\w-]*/.exec(entry) ?? [])
      : [];
    const below = await Promise.all(commands.map((command) => read([...words, command])));
    return [[["everloop", ...words].join(" "), { [ARGUMENTS]: input }], ...below.flat()];
  }

  return { values: Object.fromEntries(await read([])), types: {}, named: {} };
}
