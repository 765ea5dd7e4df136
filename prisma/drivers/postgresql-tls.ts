// The URL's TLS settings as psql reads them. node-postgres takes every sslmode for verify-full, and never falls back.
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { ConnectionOptions } from "node:tls";
import { z } from "zod";
import { validate } from "../../conversation/validate.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";

export type Tls = ConnectionOptions | false;

export const TLS_PARAMETERS = ["ssl", "sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword", "uselibpqcompat"];

/** `no-verify` is node-postgres's own. */
const modeSchema = z.enum(["disable", "allow", "prefer", "require", "verify-ca", "verify-full", "no-verify"]);
/** The mode that node-postgres's `ssl` parameter stands for. */
const MODE_OF_SSL: Record<string, string> = { true: "verify-full", 1: "verify-full", false: "disable", 0: "disable" };
const CERTIFICATE_CODE = /CERT|^UNABLE_TO_VERIFY_LEAF_SIGNATURE$|^INVALID_(CA|PURPOSE)$/;
/** pg_hba.conf, and PgBouncer, refuse a connection for its encryption with these. */
const REFUSED_CODE = /^(28000|08P01)$|^ERR_SSL_/;

function settingOf(url: URL, name: string): string | undefined {
  return url.searchParams.get(name) || process.env[`PG${name.toUpperCase()}`] || undefined;
}

function readFile(url: URL, name: string, standard: string): Buffer | undefined {
  const given = settingOf(url, name);
  const path = given ?? join(homedir(), ".postgresql", standard);
  if (given === undefined && !existsSync(path)) return undefined;
  try {
    return readFileSync(path);
  } catch (cause) {
    const message = `The database's ${name} cannot be read (${messageOf(cause)}). Correct its path in EVERLOOP_DATABASE_URL.`;
    throw new EverloopError("INVALID_SETTINGS", message, { cause });
  }
}

function modeOf(url: URL): z.infer<typeof modeSchema> {
  const ssl = url.searchParams.get("ssl");
  const namesFiles = ["sslrootcert", "sslcert", "sslkey"].some((name) => url.searchParams.has(name));
  const isDirect = settingOf(url, "sslnegotiation") === "direct";
  const implied = ssl ? (MODE_OF_SSL[ssl] ?? ssl) : namesFiles ? "verify-full" : undefined;
  const mode =
    url.searchParams.get("sslmode") || implied || process.env.PGSSLMODE || (isDirect ? "verify-full" : "prefer");
  return validate(modeSchema, mode, "INVALID_SETTINGS", "The database's sslmode");
}

/** The ways to connect, in the order in which they are tried. */
export function tlsChoicesOf(url: URL): Tls[] {
  const mode = modeOf(url);
  if (mode === "disable") return [false];
  const trustsSystem = settingOf(url, "sslrootcert") === "system";
  const ca = trustsSystem ? undefined : readFile(url, "sslrootcert", "root.crt");
  const tls: ConnectionOptions = {
    ca,
    cert: readFile(url, "sslcert", "postgresql.crt"),
    key: readFile(url, "sslkey", "postgresql.key"),
    passphrase: url.searchParams.get("sslpassword") ?? undefined,
    // Without it, Node checks the certificate of an IP address against "localhost".
    host: url.searchParams.get("host") || url.hostname.replace(/^\[|\]$/g, "") || process.env.PGHOST,
    rejectUnauthorized: mode !== "no-verify" && (mode.startsWith("verify-") || trustsSystem || ca !== undefined),
  };
  // Anyone can get a certificate from a public authority, so there the name is always checked.
  if (ca && mode !== "verify-full") tls.checkServerIdentity = () => undefined;
  if (mode === "prefer") return [tls, false];
  return mode === "allow" ? [false, tls] : [tls];
}

function codeOf(error: unknown): string {
  return String((error as { code?: unknown } | undefined)?.code);
}

/** Whether the server may accept the same connection with encryption turned the other way. */
export function isTlsMismatch(error: unknown): boolean {
  const code = codeOf(error);
  return (
    CERTIFICATE_CODE.test(code) ||
    REFUSED_CODE.test(code) ||
    messageOf(error) === "The server does not support SSL connections"
  );
}

/** Any other error is returned as it is. A certificate can be renewed, so this counts as an outage. */
export function explainCertificateError(cause: unknown, location: string): unknown {
  if (!CERTIFICATE_CODE.test(codeOf(cause))) return cause;
  const remedy =
    codeOf(cause) === "ERR_TLS_CERT_ALTNAME_INVALID"
      ? "Connect under a name that the certificate has, or use sslmode=verify-ca with sslrootcert"
      : "Name the file of the authority that signed it with ?sslrootcert=, and renew it if it has expired";
  const message = `The certificate of the database at ${location} was not accepted (${messageOf(cause)}). ${remedy}. sslmode=require, with no sslrootcert, encrypts without checking.`;
  return new EverloopError("DATABASE_UNAVAILABLE", message, { cause });
}
