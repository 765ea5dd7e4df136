import { existsSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { resolveSettings } from "../../dist/client/settings.js";
import { temporaryFolder } from "../support/database.js";

afterEach(() => vi.unstubAllEnvs());

function setVariables(variables: Record<string, string>) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
}

test("an empty variable counts as unset, which leaves the defaults", () => {
  setVariables({ EVERLOOP_HOME: "", EVERLOOP_DATABASE_URL: " ", TEMPORAL_ADDRESS: "", TEMPORAL_API_KEY: "" });

  expect(resolveSettings()).toEqual({
    home: join(homedir(), ".everloop"),
    databaseUrl: `file:${join(homedir(), ".everloop/everloop.db")}`,
    taskQueue: "everloop",
    temporalBin: process.env.EVERLOOP_TEMPORAL_BIN,
    temporal: { namespace: "default", metadata: {} },
    encryptionKeys: [],
    migrate: true,
  });
});

test("an option wins over a variable, which wins over a Temporal profile, and nothing is made on disk", () => {
  const folder = temporaryFolder();
  const profile = '[profile.default]\naddress = "127.0.0.1:1"\nnamespace = "filed"\napi_key = "filed-key"\n';
  writeFileSync(join(folder, "temporal.toml"), profile);
  setVariables({
    TEMPORAL_CONFIG_FILE: join(folder, "temporal.toml"),
    TEMPORAL_ADDRESS: "127.0.0.1:2",
    TEMPORAL_NAMESPACE: "from-variable",
    EVERLOOP_HOME: join(folder, "home"),
    EVERLOOP_TASK_QUEUE: "from-variable",
    EVERLOOP_MIGRATE: "FALSE",
    EVERLOOP_ENCRYPTION_KEYS: `${"a".repeat(64)}, ${"B".repeat(43)}=,`,
  });

  expect(resolveSettings({ taskQueue: "from-option", temporal: { address: "127.0.0.1:3" } })).toMatchObject({
    taskQueue: "from-option",
    temporal: { address: "127.0.0.1:3", namespace: "from-variable", apiKey: "filed-key", tls: true },
    migrate: false,
    encryptionKeys: ["a".repeat(64), `${"B".repeat(43)}=`],
  });
  expect(existsSync(join(folder, "home"))).toBe(false);
});

test.each([
  ["EVERLOOP_DATABASE_URL", "mysql://me:secret@127.0.0.1/db", "EVERLOOP_DATABASE_URL"],
  ["EVERLOOP_ENCRYPTION_KEYS", "secret", "32 bytes"],
  ["EVERLOOP_MIGRATE", "perhaps", "EVERLOOP_MIGRATE"],
  ["TEMPORAL_ADDRESS", "http://127.0.0.1:7233", "host:port"],
  ["TEMPORAL_API_KEY", "secret", "no address"],
  ["TEMPORAL_PROFILE", "absent", "Profile 'absent' not found"],
])("%s=%s is refused, with no secret in the message", (name, value, hint) => {
  setVariables({ [name]: value });

  expect(resolveSettings).toThrow(expect.objectContaining({ code: "INVALID_SETTINGS" }));
  expect(resolveSettings).toThrow(hint);
  expect(resolveSettings).not.toThrow("secret");
});
