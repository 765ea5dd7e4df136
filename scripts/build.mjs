import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { bundleConsole } from "./bundle-console.mjs";
import { bundleWorkflows } from "./bundle-workflows.mjs";
import { writeCommonJsEntries } from "./commonjs-entries.mjs";
import { embedFiles, embedMigrations } from "./embed-files.mjs";
import { generatePrismaClients } from "./generate-prisma.mjs";
import { vendorLibraries } from "./vendor-libraries.mjs";

generatePrismaClients();
embedMigrations();
rmSync("dist", { recursive: true, force: true });
const { status } = spawnSync(process.execPath, ["node_modules/typescript/bin/tsc"], { stdio: "inherit" });
if (status === 0) {
  await vendorLibraries();
  await Promise.all([bundleWorkflows(), bundleConsole()]);
  await embedFiles();
  writeCommonJsEntries();
}
process.exitCode = status ?? 1;
