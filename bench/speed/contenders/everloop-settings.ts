import { join } from "node:path";
import type { ConnectOptions } from "everloop/client";
import type { Setting } from "../child/contender.ts";

export const ASSISTANT = "cases";

export function connectOptions({ name, folder, postgresUrl, temporalAddress }: Setting): ConnectOptions {
  return {
    home: folder,
    databaseUrl: postgresUrl ?? join(folder, "data.db"),
    taskQueue: name,
    temporal: { address: temporalAddress },
  };
}
