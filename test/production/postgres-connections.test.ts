import { execFile, execFileSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { connect } from "everloop";
import { calls } from "everloop/testing";
import { expect, test } from "vitest";
import { openPlainly } from "../fixtures/releases/sql-text.js";
import { startApp, thenEcho, tool, uniqueId } from "../support/app.js";
import { freshDatabaseUrl, temporaryFolder } from "../support/database.js";
import { pgbouncer, startPgBouncer } from "../support/pgbouncer.js";
import { postgresBin } from "../support/postgres-server.js";

const withPgBouncer = test.skipIf(!postgresBin || !pgbouncer);

withPgBouncer.each(["session", "transaction"])(
  "two schemas work and stay apart behind PgBouncer in %s mode",
  async (mode) => {
    const direct = freshDatabaseUrl("postgresql");
    const databaseUrl = await startPgBouncer(direct, { pool_mode: mode });
    const note = tool("note", async (_, ctx) => {
      const seen = await ctx.query<{ id: string }>("SELECT id FROM sessions");
      ctx.commit((tx) => tx.execute("CREATE TABLE IF NOT EXISTS notes (id TEXT)"));
      return seen.map(({ id }) => id).join();
    });
    const app = await startApp({
      model: thenEcho(calls("note")),
      assistant: { tools: [note], memory: true },
      everloop: { databaseUrl },
    });
    const neighbour = await app.startWorker({ databaseUrl: `${databaseUrl}_b`, taskQueue: uniqueId("queue") });
    await using reader = await connect({ ...app.settings, databaseUrl });
    const sessions = [
      await reader.startSession("helper", uniqueId()),
      await neighbour.startSession("helper", uniqueId()),
    ];

    const replies = await Promise.all(sessions.map((session) => session.processMessage("Hi")));

    expect(replies.map(({ response }) => response)).toEqual(sessions.map(({ id }) => id));
    const plain = await openPlainly(direct);
    const sql = `SELECT schemaname = 'public' FROM pg_tables WHERE tablename IN ('notes', 'sessions') AND schemaname IN ('public', current_schema())`;
    expect(await plain.query(sql).finally(plain.close)).toEqual([[false], [false]]);
  },
);

function makeCertificate(folder: string, name: string, altName: string) {
  const command = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key -out ${name}.crt -subj /CN=${name} -addext subjectAltName=${altName}`;
  execFileSync("openssl", command.split(" "), { cwd: folder, stdio: "pipe" });
  chmodSync(join(folder, `${name}.key`), 0o644);
  return {
    client_tls_sslmode: "require",
    client_tls_key_file: join(folder, `${name}.key`),
    client_tls_cert_file: join(folder, `${name}.crt`),
  };
}

withPgBouncer("each sslmode connects exactly where psql does, and a certificate failure has a remedy", async () => {
  const [folder, plain] = [temporaryFolder(), freshDatabaseUrl("postgresql")];
  chmodSync(folder, 0o755);
  const named = await startPgBouncer(plain, makeCertificate(folder, "named", "IP:127.0.0.1"));
  const misnamed = await startPgBouncer(plain, makeCertificate(folder, "misnamed", "DNS:elsewhere.test"));
  const root = (name: string) => `&sslrootcert=${join(folder, `${name}.crt`)}`;
  const cases = [
    ...["", "&sslmode=disable", "&sslmode=allow", "&sslmode=prefer", "&sslmode=require"].flatMap((mode) => [
      plain + mode,
      named + mode,
    ]),
    ...["require", "verify-ca", "verify-full"].flatMap((mode) => [
      `${named}&sslmode=${mode}${root("named")}`,
      `${named}&sslmode=${mode}${root("misnamed")}`,
      `${misnamed}&sslmode=${mode}${root("misnamed")}`,
    ]),
    `${named}&sslmode=verify-full`,
  ];
  const open = async (databaseUrl: string) => (await connect({ databaseUrl })).close();
  const psql = (url: string) =>
    promisify(execFile)(join(postgresBin as string, "psql"), [url.replace(/schema=\w+&?/, ""), "-c", "SELECT"]);
  const outcomes = async (attempt: (url: string) => Promise<unknown>) => {
    const settled = await Promise.allSettled(cases.map(attempt));
    return settled.map(({ status }, index) => `${status} ${cases[index]}`);
  };

  expect(await outcomes(open)).toEqual(await outcomes(psql));

  const failure = (code: string, remedy: string) => ({ code, message: expect.stringContaining(remedy) });
  await expect(open(`${named}&sslmode=verify-full`)).rejects.toMatchObject(
    failure("DATABASE_UNAVAILABLE", "?sslrootcert="),
  );
  await expect(open(`${misnamed}&sslmode=verify-full${root("misnamed")}`)).rejects.toMatchObject(
    failure("DATABASE_UNAVAILABLE", "verify-ca"),
  );
  await expect(open(`${named}&sslmode=required`)).rejects.toMatchObject(failure("INVALID_SETTINGS", "verify-full"));
  await expect(open(`${named}${root("missing")}`)).rejects.toMatchObject(failure("INVALID_SETTINGS", "sslrootcert"));
  await open(`${named}&sslmode=no-verify`);
});
