// What `everloop dev` and the process that runs its app say to each other.
import type { Failure } from "../../protocol/errors.js";
import type { ServerFlags } from "../commands/serve.js";
import type { Settings } from "../internals.js";
import type { GlobalOptions } from "../options.js";

export interface DevFlags extends GlobalOptions, ServerFlags {
  model?: string;
  dotenv?: string;
  reload: boolean;
  watch?: string[];
}

export type Report =
  | { type: "imported"; file: string }
  | { type: "loaded"; settings: Settings }
  | { type: "serving"; port: number }
  | { type: "failed"; error: Failure };

/** `port` is the one that the version before had. */
export type Order = { type: "start"; port?: number } | { type: "stop" };
