// Bundling takes seconds, so the package ships the bundle, and a build makes it again only when its sources changed.
import { createHash } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const cache = "node_modules/.cache/everloop";

export async function bundleWorkflows() {
  const modules = ["dist/workflows", "dist/protocol"]
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, file)))
    .filter((file) => file.endsWith(".js"));
  const hash = createHash("sha256");
  for (const file of [...modules.sort(), "dist/worker/bundle.js", "node_modules/@temporalio/worker/package.json"]) {
    hash.update(readFileSync(file));
  }
  const cached = join(cache, `${hash.digest("hex")}.js`);
  if (!existsSync(cached)) {
    console.error("Bundling the workflows…");
    const { bundleWith } = await import("../dist/worker/bundle.js");
    mkdirSync(cache, { recursive: true });
    writeFileSync(`${cached}.${process.pid}`, await bundleWith([]));
    renameSync(`${cached}.${process.pid}`, cached);
  }
  copyFileSync(cached, "dist/worker/workflow-bundle.cjs");
}
