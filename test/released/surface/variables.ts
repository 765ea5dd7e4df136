import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Surface } from "./shape.js";

/** A name that is a whole string or a property. One inside a comment or a message is not read by the code. */
const VARIABLE = /(?<=")(?:EVERLOOP|OPENAI)_[A-Z_]+(?=")|(?<=\w\.)(?:EVERLOOP|OPENAI)_[A-Z_]+/g;
/** From the crash kit to its own worker. */
const PRIVATE = "EVERLOOP_CRASH_SETUP";

/** The environment variables that the built package in `root` reads. Temporal's own are read by its SDK. */
export function readVariables(root: string): Surface {
  const files = readdirSync(join(root, "dist"), { recursive: true, encoding: "utf8" }).filter((file) =>
    file.endsWith(".js"),
  );
  const names = files.flatMap((file) => readFileSync(join(root, "dist", file), "utf8").match(VARIABLE) ?? []);
  const values = names.filter((name) => name !== PRIVATE).sort();
  return { values: Object.fromEntries(values.map((name) => [name, "string"])), types: {}, named: {} };
}
