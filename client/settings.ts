import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { TLSConfig } from "@temporalio/client";
import { loadClientConnectConfig } from "@temporalio/envconfig";
import { z } from "zod";
import { validate } from "../conversation/validate.js";
import { EverloopError, messageOf } from "../protocol/errors.js";
import { DEFAULT_TASK_QUEUE } from "../protocol/signals.js";

/** How to reach a Temporal server. Each falls back on Temporal's own `TEMPORAL_*` variables and profiles. */
export interface TemporalOptions {
  /** `host:port`. Without one, Everloop runs its embedded Temporal. */
  address?: string;
  namespace?: string;
  /** Turns TLS on, unless `tls` is `false`. */
  apiKey?: string;
  tls?: boolean | TLSConfig;
  /** Headers sent with every call. */
  metadata?: Record<string, string>;
}

/** An option wins over its environment variable, which wins over the default. */
export interface ConnectOptions {
  /** Holds the SQLite database and the embedded Temporal's data. `EVERLOOP_HOME`; default `~/.everloop`. */
  home?: string;
  /** A `postgres://` URL, a `file:` URL or a path. `EVERLOOP_DATABASE_URL`; default `everloop.db` in the home. */
  databaseUrl?: string;
  /** `EVERLOOP_TASK_QUEUE`; default `everloop`. */
  taskQueue?: string;
  /** Temporal's CLI, which runs the embedded server. `EVERLOOP_TEMPORAL_BIN`; by default it is found or installed. */
  temporalBin?: string;
  temporal?: TemporalOptions;
  /**
   * 32-byte keys, in base64 or hex, for what Temporal stores. The first encrypts; all decrypt.
   * `EVERLOOP_ENCRYPTION_KEYS`, separated by commas.
   */
  encryptionKeys?: string[];
  /** Whether pending migrations are applied at start. `EVERLOOP_MIGRATE`; default true. */
  migrate?: boolean;
}

export interface Settings {
  /** An absolute path. What first needs the folder makes it. */
  home: string;
  databaseUrl: string;
  taskQueue: string;
  temporalBin?: string;
  temporal: TemporalOptions & { namespace: string };
  encryptionKeys: string[];
  migrate: boolean;
}

const text = z.string().trim().min(1);

const databaseUrl = text.refine(
  (url) => !/^[a-z][a-z0-9+.-]+:/i.test(url) || /^(postgres(ql)?:\/\/|file:)/i.test(url),
  "Use a postgres:// URL, a file: URL or the path of a SQLite file",
);

const address = text.regex(/^(\[[0-9a-f:.]+\]|[\w.-]+)(:\d{1,5})?$/i, "Use host:port, with no scheme or path");

const encryptionKeys = z.array(
  text.regex(
    /^([0-9a-f]{64}|[a-z0-9+/_-]{43}=?)$/i,
    'Use 32 bytes in base64 or hex, as from "openssl rand -base64 32"',
  ),
);

export const connectOptionsSchema = z.strictObject({
  home: text.optional(),
  databaseUrl: databaseUrl.optional(),
  taskQueue: text.max(255).optional(),
  temporalBin: text.optional(),
  temporal: z
    .strictObject({
      address: address.optional(),
      namespace: text.optional(),
      apiKey: text.optional(),
      tls: z.union([z.boolean(), z.custom<TLSConfig>((tls) => typeof tls === "object" && tls !== null)]).optional(),
      metadata: z.record(z.string(), z.string()).optional(),
    })
    .optional(),
  encryptionKeys: encryptionKeys.optional(),
  migrate: z.boolean().optional(),
});

/** Compose files and `.env` templates leave variables empty to mean "not set". */
function filledVariables(): Record<string, string> {
  return Object.fromEntries(
    Object.entries(process.env).flatMap(([name, value]) => (value?.trim() ? [[name, value.trim()]] : [])),
  );
}

/** No shell expands `~` in a `.env` file or an option. */
function expandTilde(path: string): string {
  return /^~($|[/\\])/.test(path) ? join(homedir(), path.slice(1)) : path;
}

function temporalFromEnvironment(variables: Record<string, string>): TemporalOptions {
  try {
    const { connectionOptions, namespace } = loadClientConnectConfig({ overrideEnvVars: variables });
    return { ...(connectionOptions as TemporalOptions), namespace };
  } catch (cause) {
    // The first line only: a TOML error goes on to quote the file, which may hold a key.
    const reason = messageOf(cause).split("\n")[0];
    throw new EverloopError(
      "INVALID_SETTINGS",
      `Temporal's settings could not be read: ${reason}. Check the TEMPORAL_* variables and the files that they name.`,
    );
  }
}

function resolveTemporal(given: TemporalOptions, variables: Record<string, string>): Settings["temporal"] {
  const found = temporalFromEnvironment(variables);
  const temporal = {
    address: given.address ?? validate(address.optional(), found.address, "INVALID_SETTINGS", "TEMPORAL_ADDRESS"),
    namespace: given.namespace ?? found.namespace ?? "default",
    apiKey: given.apiKey ?? found.apiKey,
    tls: given.tls ?? found.tls,
    metadata: { ...found.metadata, ...given.metadata },
  };
  // Half a production set-up must not quietly run on the embedded server.
  if (!temporal.address && (temporal.apiKey || temporal.tls || temporal.namespace !== "default")) {
    throw new EverloopError(
      "INVALID_SETTINGS",
      "A Temporal namespace, API key or TLS setting is given, but no address. Set TEMPORAL_ADDRESS, or remove them to use the embedded Temporal.",
    );
  }
  return temporal;
}

/** @throws EverloopError `INVALID_SETTINGS`, naming the option or variable. */
export function resolveSettings(options: ConnectOptions = {}): Settings {
  const { shape } = connectOptionsSchema;
  const given = validate(z.object(shape), options, "INVALID_SETTINGS", "An option");
  const variables = filledVariables();
  const variable = <T>(name: string, schema: z.ZodType<T>): T | undefined =>
    validate(schema.optional(), variables[name], "INVALID_SETTINGS", name);
  const keyList = text.transform((keys) => keys.split(",").filter((key) => key.trim())).pipe(encryptionKeys);

  const home = resolve(expandTilde(given.home ?? variables.EVERLOOP_HOME ?? "~/.everloop"));
  const temporalBin = given.temporalBin ?? variables.EVERLOOP_TEMPORAL_BIN;
  return {
    home,
    databaseUrl: expandTilde(
      given.databaseUrl ?? variable("EVERLOOP_DATABASE_URL", databaseUrl) ?? `file:${join(home, "everloop.db")}`,
    ),
    taskQueue: given.taskQueue ?? variable("EVERLOOP_TASK_QUEUE", shape.taskQueue) ?? DEFAULT_TASK_QUEUE,
    temporalBin: temporalBin && expandTilde(temporalBin),
    temporal: resolveTemporal(given.temporal ?? {}, variables),
    encryptionKeys: given.encryptionKeys ?? variable("EVERLOOP_ENCRYPTION_KEYS", keyList) ?? [],
    migrate: given.migrate ?? variable("EVERLOOP_MIGRATE", z.stringbool()) ?? true,
  };
}
