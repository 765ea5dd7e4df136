import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

const postgres = process.env.EVERLOOP_TEST_POSTGRES_URL;

/** The databases that store tests run on. PostgreSQL joins when EVERLOOP_TEST_POSTGRES_URL is set. */
export const dialects = postgres ? (["sqlite", "postgresql"] as const) : (["sqlite"] as const);

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "everloop-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

/** The URL of an empty database for one test. */
export function freshDatabaseUrl(dialect: (typeof dialects)[number] = "sqlite") {
  if (dialect === "sqlite") return `file:${join(temporaryFolder(), "everloop.db")}`;
  const url = new URL(postgres as string);
  url.searchParams.set("schema", `test_${randomUUID().replaceAll("-", "")}`);
  return url.href;
}
