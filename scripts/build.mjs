import { spawnSync } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { bundleConsole } from "./bundle-console.mjs";
import { bundleWorkflows } from "./bundle-workflows.mjs";
import { generatePrismaClients } from "./generate-prisma.mjs";
import { vendorLibraries } from "./vendor-libraries.mjs";

generatePrismaClients();
rmSync("dist", { recursive: true, force: true });
const { status } = spawnSync(process.execPath, ["node_modules/typescript/bin/tsc"], { stdio: "inherit" });
cpSync("prisma/migrations", "dist/prisma/migrations", { recursive: true });
if (status === 0) await vendorLibraries().then(() => Promise.all([bundleWorkflows(), bundleConsole()]));
process.exitCode = status ?? 1;
