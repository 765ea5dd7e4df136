// Stores what this version offers and leaves behind, which every later version must go on from. Run it at a release.
import { appendFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { digestLine, ROOT } from "./fixtures.js";
import { leaveBehind } from "./state/leave-behind.js";
import { formatSurface, READERS } from "./surface/index.js";

const postgres = process.env.EVERLOOP_TEST_POSTGRES_URL;
if (!postgres) throw new Error("Set EVERLOOP_TEST_POSTGRES_URL to a PostgreSQL server on which a schema may be made.");
const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const folder = `test/released/${version}`;
if (existsSync(join(ROOT, folder))) throw new Error(`${folder} exists, and a release's fixtures never change.`);

const files = new Map<string, string | Buffer>();
const scratch = mkdtempSync(join(tmpdir(), "everloop-release-"));
for (const [part, read] of Object.entries(READERS)) files.set(`api-${part}.json`, formatSurface(await read(scratch)));
rmSync(scratch, { recursive: true });

for (const dialect of ["sqlite", "postgresql"] as const) {
  const { sql, temporal, read, exports, histories } = await leaveBehind(dialect, postgres);
  files.set(`${dialect}.sql.gz`, sql);
  files.set(`${dialect}-temporal.db.gz`, temporal);
  files.set(`${dialect}-read.json.gz`, JSON.stringify(read));
  if (dialect === "sqlite")
    files.set("exports.json.gz", JSON.stringify(exports)).set("histories.json.gz", JSON.stringify(histories));
}

mkdirSync(join(ROOT, folder));
for (const [name, content] of files) {
  writeFileSync(join(ROOT, folder, name), name.endsWith(".gz") ? gzipSync(content, { level: 9 }) : content);
  appendFileSync(join(ROOT, "test/released/SHA256SUMS"), `${digestLine(`${folder}/${name}`)}\n`);
}
console.log(`Stored ${folder}.`);
