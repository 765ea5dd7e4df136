// Next.js and its like bundle a client or a server, and then no file lies beside their code. What these read is
// therefore written into modules.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** The module has a declaration of the same name among the sources. */
function embed(module, value) {
  writeFileSync(join("dist", module), `export default ${JSON.stringify(value)};\n`);
}

function textsIn(folder) {
  return Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]));
}

async function checkThread() {
  const { build } = await import("esbuild");
  const contents = `
    import { parentPort } from "node:worker_threads";
    import check from "./dist/conversation/schema/check-thread.js";
    parentPort.on("message", (task) => parentPort.postMessage(check(task)));
    parentPort.on("messageerror", (error) => { throw error; });`;
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: "." },
    bundle: true,
    platform: "node",
    preserveSymlinks: true,
    write: false,
  });
  return outputFiles[0].text;
}

/** Among the sources, because tests and benchmarks open a database from there. */
export function embedMigrations() {
  const files = { sqlite: textsIn("prisma/migrations/sqlite"), postgresql: textsIn("prisma/migrations/postgresql") };
  const source = `export default ${JSON.stringify(files)} as Record<"sqlite" | "postgresql", Record<string, string>>;\n`;
  writeFileSync("prisma/generated/migration-files.ts", source);
}

export async function embedFiles() {
  embed("server/console-bundle.js", textsIn("dist/console"));
  embed("conversation/schema/check-thread-source.js", await checkThread());
}
