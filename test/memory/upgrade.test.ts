import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { reindexMemory } from "../../memory/reindex.js";
import { runSql } from "../fixtures/releases/sql-text.js";
import { dialects, freshDatabaseUrl } from "../support/database.js";
import { contents, indexedTokens, open, serviceOn } from "./support.js";

test.for(dialects)("the index of 0.1.0 is rebuilt once, around writes that come first, on %s", async (dialect) => {
  const url = freshDatabaseUrl(dialect);
  await runSql(url, readFileSync(new URL(`../fixtures/releases/0.1.0/${dialect}.sql`, import.meta.url), "utf8"));
  // More old entries than one batch takes.
  await runSql(
    url,
    `WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 449)
     INSERT INTO memories (key, owner, id, kind, length, asks, outdated, at, content)
     SELECT number * 67108864 + next_sequence + i, number, 'old' || i, 'fact', 3, FALSE, FALSE, 0, 'Живёт в Москве'
     FROM n, memory_owners WHERE user_id = 'ada';
     UPDATE memory_owners SET next_sequence = next_sequence + 450, entries = entries + 450 WHERE user_id = 'ada'`,
  );
  const [db, other] = [await open(url), await open(url)];
  const [memory, elsewhere] = [serviceOn(db).forUser("ada"), serviceOn(other).forUser("ada")];
  await memory.delete("old7");
  await memory.add("Любит Москву");

  const found = await Promise.all([memory, elsewhere].map((one) => one.search("Москва", { limit: 1000 })));
  expect(found.map(({ length }) => length)).toEqual([450, 450]);
  expect(contents(await memory.search("Lisb"))).toContain("User lives in Lisbon");

  const rebuilt = await indexedTokens(db);
  await runSql(
    url,
    dialect === "sqlite" ? "INSERT INTO memory_terms (memory_terms) VALUES ('delete-all')" : "TRUNCATE memory_terms",
  );
  await reindexMemory(db);
  expect(await indexedTokens(db)).toEqual(expect.arrayContaining(rebuilt));
  expect(await memory.search("Москва", { limit: 1000 })).toEqual(found[0]);
});
