import type { ScriptedRequest } from "everloop/testing";
import { onTestFinished } from "vitest";
import { createMemoryService, type EmbeddingOptions } from "../../memory/index.js";
import { type Database, openDatabase } from "../../prisma/database.js";
import { sqlOn } from "../../prisma/sql.js";
import { insertSession } from "../../prisma/store/sessions.js";
import { type dialects, freshDatabaseUrl } from "../support/database.js";

export async function open(url: string) {
  const db = await openDatabase(url);
  onTestFinished(() => db.close());
  return db;
}

export function serviceOn(db: Database, embeddings: EmbeddingOptions | false = false) {
  const service = createMemoryService(db, { embeddings });
  onTestFinished(() => service.close());
  return service;
}

/** An empty database, with the memory of the user "ada". */
export async function setUp(dialect: (typeof dialects)[number], embeddings: EmbeddingOptions | false = false) {
  const url = freshDatabaseUrl(dialect);
  const db = await open(url);
  const service = serviceOn(db, embeddings);
  return { url, db, service, memory: service.forUser("ada") };
}

export async function addSessions(db: Database, ...ids: string[]) {
  for (const id of ids) {
    await db.write((queries) =>
      insertSession({ queries, dialect: db.dialect, sessionId: id }, { id, assistant: "a", userId: "ada" }),
    );
  }
}

export const contents = (entries: { content: string }[]) => entries.map(({ content }) => content);

export const query = <Row>(db: Database, sql: string) => db.read((reader) => sqlOn(reader, db.dialect).query<Row>(sql));

/** Every row of every table as text, by table. Blobs are read as Latin-1. */
export async function dump(db: Database) {
  const tables = await query<{ name: string }>(
    db,
    db.dialect === "sqlite"
      ? "SELECT name FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%'"
      : "SELECT tablename::text AS name FROM pg_tables WHERE schemaname = current_schema()",
  );
  const rows: Record<string, string[]> = {};
  for (const { name } of tables) {
    const columns = db.dialect === "sqlite" ? (name.endsWith("_idx") ? "CAST(term AS TEXT)" : "*") : "t::text";
    if (name === "memory_terms_config") continue;
    rows[name] = (await query<object>(db, `SELECT ${columns} FROM ${name} t`)).map((row) =>
      Object.values(row)
        .map((value) => (value instanceof Uint8Array ? Buffer.from(value).toString("latin1") : String(value)))
        .join(" "),
    );
  }
  return rows;
}

/** The distinct tokens in the full-text index. */
export async function indexedTokens(db: Database) {
  const rows = await query<{ term: string }>(
    db,
    db.dialect === "sqlite"
      ? "SELECT DISTINCT term FROM memory_terms_instances"
      : "SELECT DISTINCT unnest(tsvector_to_array(terms)) AS term FROM memory_terms",
  );
  return rows.map(({ term }) => term).sort();
}

const TOPICS = [/dog|puppy|pet/i, /car|vehicle|drive/i, /dark|interface|theme/i, /eat|food|vegan/i];

/** A stand-in embedding model that knows four topics. */
export function byTopic(texts: string[], padding = 0) {
  return texts.map((text) => [...TOPICS.map((topic) => Number(topic.test(text))), ...new Array(padding).fill(0)]);
}

export interface Evidence {
  knownFacts: { id: number; content: string }[];
  assistantQuestion?: string;
  userMessage: string;
}

export const evidenceOf = (request: ScriptedRequest): Evidence => JSON.parse(String(request.messages[1]?.content));

export const operations = (...list: object[]) => JSON.stringify({ operations: list });
