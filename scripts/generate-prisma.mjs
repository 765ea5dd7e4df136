// A generated Prisma client serves one provider, so the one model source is generated twice.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

const require = createRequire(import.meta.url);
const source = "prisma/schema";
const target = "prisma/generated";

function header(provider) {
  return `generator client {
  provider            = "prisma-client"
  output              = "./${provider}"
  moduleFormat        = "esm"
  importFileExtension = "js"
}

datasource db {
  provider = "${provider}"
}
`;
}

export function generatePrismaClients() {
  const models = readdirSync(source)
    .sort()
    .map((file) => readFileSync(join(source, file), "utf8"))
    .join("\n");
  const stampFile = join(target, "stamp");
  const stamp = createHash("sha256").update(models).update(require("prisma/package.json").version).digest("hex");
  if (existsSync(stampFile) && readFileSync(stampFile, "utf8") === stamp) return;

  console.error("Generating the Prisma clients…");
  rmSync(target, { recursive: true, force: true });
  mkdirSync(target, { recursive: true });
  for (const provider of ["sqlite", "postgresql"]) {
    const schema = join(target, `${provider}.prisma`);
    writeFileSync(schema, `${header(provider)}\n${models}`);
    execFileSync(process.execPath, [require.resolve("prisma/build/index.js"), "generate", "--schema", schema], {
      stdio: ["ignore", "ignore", "inherit"],
      // Generating never runs the schema engine, but the CLI downloads it unless one is named.
      env: { ...process.env, CHECKPOINT_DISABLE: "1", PRISMA_SCHEMA_ENGINE_BINARY: process.execPath },
    });
  }
  writeFileSync(stampFile, stamp);
}
