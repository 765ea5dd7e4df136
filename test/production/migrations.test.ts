import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { promisify } from "node:util";
import { connect, startEverloop } from "everloop";
import { describe, expect, inject, test } from "vitest";
import { type Dialect, dump, openPlainly, runSql } from "../fixtures/releases/sql-text.js";
import { dialects, freshDatabaseUrl } from "../support/database.js";

const prisma = new URL("../../prisma/", import.meta.url);

const TYPES: Record<Dialect, Record<string, string>> = {
  sqlite: {
    String: "text",
    Int: "integer",
    BigInt: "bigint",
    Boolean: "boolean",
    DateTime: "datetime",
    Bytes: "blob",
    Float: "real",
  },
  postgresql: {
    String: "text",
    Int: "int4",
    BigInt: "int8",
    Boolean: "bool",
    DateTime: "timestamp",
    Bytes: "bytea",
    Float: "float8",
  },
};

/** What the migrations add because Prisma cannot describe it, and their own ledger. */
const BEYOND_PRISMA =
  /^(everloop_migrations|memory_terms\w*|everloop_session_trigrams\w*) |^everloop_session_texts (column number|key number|index everloop_session_trigrams)|^memory_signatures column bits |^sessions index sessions_recent |^turns index turns_open /;

/** The Prisma schema's columns, keys and indexes, one to a line. Prisma's own diff needs an engine to be downloaded. */
function declared(dialect: Dialect) {
  const files = readdirSync(new URL("schema/", prisma));
  const source = files.map((file) => readFileSync(new URL(`schema/${file}`, prisma), "utf8")).join("\n");
  return [...source.replace(/\/\/.*/g, "").matchAll(/^model \w+ \{([^}]+)\}/gm)].flatMap(([, body = ""]) => {
    const table = /@@map\("(\w+)"\)/.exec(body)?.[1];
    const fields = [...body.matchAll(/^ +(\w+) +(\w+)(\??)(.*)$/gm)].map(([, name, type = "", optional, rest = ""]) => {
      return { name, type, optional, isId: rest.includes("@id"), column: /@map\("(\w+)"\)/.exec(rest)?.[1] ?? name };
    });
    const columnsOf = (list = "") => list.split(/, */).map((name) => fields.find((one) => one.name === name)?.column);
    const key =
      body.includes("@id") && (fields.find(({ isId }) => isId)?.column ?? columnsOf(/@@id\(\[(.+)\]/.exec(body)?.[1]));
    return [
      ...fields.map(({ column, type, optional, isId }) => {
        // Only INTEGER makes a key SQLite's 64-bit row id.
        const stored = dialect === "sqlite" && isId && type === "BigInt" ? "integer" : TYPES[dialect][type];
        return `${table} column ${column} ${stored} ${optional ? "optional" : "required"}`;
      }),
      ...(key ? [`${table} key ${key}`] : []),
      ...[...body.matchAll(/@@(index|unique)\(\[(.+)\], map: "(\w+)"/g)].map(
        ([, kind, list, name]) => `${table} ${kind} ${name} ${columnsOf(list)}`,
      ),
    ];
  });
}

const INTROSPECTION: Record<Dialect, string> = {
  sqlite: `WITH t AS (SELECT name FROM sqlite_master WHERE type = 'table')
    SELECT concat_ws(' ', t.name, 'column', c.name, lower(c.type), iif(c."notnull", 'required', 'optional'))
      FROM t, pragma_table_info(t.name) c
    UNION ALL SELECT concat_ws(' ', t.name, 'key', group_concat(c.name, ',' ORDER BY c.pk))
      FROM t, pragma_table_info(t.name) c WHERE c.pk > 0 GROUP BY t.name
    UNION ALL SELECT concat_ws(' ', t.name, iif(i."unique", 'unique', 'index'), i.name, group_concat(c.name, ',' ORDER BY c.seqno))
      FROM t, pragma_index_list(t.name) i, pragma_index_info(i.name) c WHERE i.origin <> 'pk' GROUP BY i.name`,
  postgresql: `SELECT concat_ws(' ', table_name, 'column', column_name, udt_name, CASE is_nullable WHEN 'NO' THEN 'required' ELSE 'optional' END)
      FROM information_schema.columns WHERE table_schema = current_schema()
    UNION ALL SELECT concat_ws(' ', t.relname,
        CASE WHEN indisprimary THEN 'key' WHEN indisunique THEN 'unique ' || i.relname ELSE 'index ' || i.relname END,
        (SELECT string_agg(attname, ',' ORDER BY place) FROM unnest(indkey) WITH ORDINALITY k (number, place)
          JOIN pg_attribute ON attrelid = indrelid AND attnum = number))
      FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_class t ON t.oid = indrelid
      WHERE t.relnamespace = current_schema()::regnamespace`,
};

async function linesOf(url: string, sql: string) {
  const db = await openPlainly(url);
  return (await db.query(sql).finally(db.close)).flat().sort();
}

async function migrated(dialect: Dialect) {
  const databaseUrl = freshDatabaseUrl(dialect);
  await (await connect({ databaseUrl })).close();
  return databaseUrl;
}

describe.each(dialects)("on %s", (dialect) => {
  test("the migrations make exactly what the Prisma schema declares", async () => {
    const made = await linesOf(await migrated(dialect), INTROSPECTION[dialect]);

    expect(made.filter((line) => !BEYOND_PRISMA.test(line))).toEqual(declared(dialect).sort());
  });

  test("processes that start together migrate once", async () => {
    const databaseUrl = freshDatabaseUrl(dialect);
    // Each loads everything first, and opens the database only when all are ready.
    const script = `import { connect } from "everloop/client";
      await import("./dist/prisma/drivers/${dialect}.js");
      console.log("ready");
      await process.stdin.toArray();
      await (await connect({ databaseUrl: process.argv[1] })).close();`;
    const runs = [1, 2, 3].map(() =>
      promisify(execFile)(process.execPath, ["--input-type=module", "-e", script, databaseUrl]),
    );
    await Promise.all(runs.map(({ child }) => new Promise((ready) => child.stdout?.once("data", ready))));

    for (const { child } of runs) child.stdin?.end();
    await Promise.all(runs);

    const known = readdirSync(new URL(`migrations/${dialect}/`, prisma)).map((file) => file.replace(".sql", ""));
    expect(await linesOf(databaseUrl, "SELECT name FROM everloop_migrations")).toEqual(known.sort());
  });

  test("a database from a newer release is refused untouched", async () => {
    const databaseUrl = await migrated(dialect);
    // One migration is missing too, which a worker would otherwise apply.
    await runSql(
      databaseUrl,
      "DROP TABLE tasks; UPDATE everloop_migrations SET name = '9999_future' WHERE name = '0003_tasks'",
    );
    const before = await dump(dialect, databaseUrl);

    const start = startEverloop({ databaseUrl, temporal: { address: inject("temporalAddress") }, assistants: [] });

    await expect(start).rejects.toMatchObject({
      code: "DATABASE_TOO_NEW",
      message: expect.stringContaining("9999_future"),
    });
    expect(await dump(dialect, databaseUrl)).toBe(before);
    expect(await linesOf(databaseUrl, INTROSPECTION[dialect])).not.toContain("tasks key user_id,id");
  });
});

test("a table that is added after 0.1.0 takes no name that an application's own table may have", () => {
  const added = ["sqlite", "postgresql"].flatMap((dialect) =>
    readdirSync(new URL(`migrations/${dialect}/`, prisma))
      .filter((file) => file > "0004")
      .flatMap((file) => {
        const sql = readFileSync(new URL(`migrations/${dialect}/${file}`, prisma), "utf8");
        return [...sql.matchAll(/CREATE (?:VIRTUAL )?TABLE (\w+)/g)].map(([, name]) => name);
      }),
  );

  expect(added).toContain("everloop_ledger");
  expect(added.filter((name) => !name.startsWith("everloop_"))).toEqual([]);
});
