// Node loads the package with `require`, but under `"module": "node16"` TypeScript refuses to believe it. These entries
// only pass the ES modules on, so both kinds of program get the same classes and the same types.
import { readFileSync, writeFileSync } from "node:fs";

export function writeCommonJsEntries() {
  for (const { require: entry } of Object.values(JSON.parse(readFileSync("package.json", "utf8")).exports)) {
    if (!entry) continue;
    writeFileSync(entry.default, 'module.exports = require("./index.js");\n');
    writeFileSync(entry.types, '// @ts-ignore\nexport * from "./index.js";\n');
  }
}
