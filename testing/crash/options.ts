import { z } from "zod";
import type { Duration } from "../../assistant/index.js";
import type { Client } from "../../client/index.js";
import { functionSchema } from "../../conversation/validate.js";
import type { SqlTransaction } from "../internals.js";
import { durationSchema } from "../internals.js";
import type { Reply } from "../model/replies.js";
import type { ScriptedRequest } from "../model/request.js";
import type { ScriptedModelOptions } from "../model/scripted-model.js";
import { type CrashCase, FAULTS, type Fault } from "./report.js";

/** One run of the scenario. */
export interface CrashRun {
  /** Different in every run. The id of each session that the scenario starts must contain it. */
  id: string;
  client: Client;
  /** Reads the run's database, such as a table that tools write through `ctx.commit`. */
  query: SqlTransaction["query"];
  /** Has a session's workflow continue as new, as it does by itself when its history grows. */
  rollOver(session: { id: string }): Promise<void>;
}

export interface CrashTestOptions {
  /** A `.ts` or `.js` module with `export default { assistants }`. Their tools run for real; their models do not. */
  app: string | URL;
  /** Answers every model request. A request may come twice, so the answer must follow from the request alone. */
  model(request: ScriptedRequest): Reply | Promise<Reply>;
  modelOptions?: Pick<ScriptedModelOptions, "api" | "summary" | "memory" | "title" | "contextTokens">;
  /** Acts as the user. If it throws, the run fails. */
  scenario(run: CrashRun): Promise<unknown>;
  /** What a run has done to the outside world, one string for each effect. A crash must not change the list. */
  effects?(run: CrashRun): string[] | Promise<string[]>;
  /** Creates the tables that the tools use, in each new database. */
  setUp?(tx: SqlTransaction): unknown;
  /** Added to the workers' environment, for example to point tools at a fake service. */
  env?: Record<string, string>;
  /** Each is tried at every boundary. Default: `["kill"]`. */
  faults?: Fault[];
  /** Tries only the boundaries whose name contains this text or matches this pattern. */
  only?: string | RegExp;
  /** Runs this many of the cases, spread evenly over the faults. Default: all. */
  sample?: number;
  /** Chooses the sample. Default: 1. */
  seed?: number;
  /** A PostgreSQL database, in which the kit makes and drops schemas of its own. Default: temporary SQLite files. */
  postgresUrl?: string;
  /** Cases that run at once, each with its own worker, database and Temporal. Default: 4. */
  concurrency?: number;
  /** For one run. Default: 2 minutes. */
  timeout?: Duration;
  /** Called as each case ends. */
  onCase?(outcome: CrashCase): void;
}

export const crashTestSchema = z.strictObject({
  app: z.union([z.string().min(1), z.instanceof(URL)], "Give the path or the file: URL of an app module"),
  model: z.custom<CrashTestOptions["model"]>(
    (model) => typeof model === "function",
    "Give a function of the request. A list of replies would run out, since a crash repeats a request",
  ),
  modelOptions: z.custom<CrashTestOptions["modelOptions"]>((options) => typeof options === "object").optional(),
  scenario: functionSchema<CrashTestOptions["scenario"]>(),
  effects: functionSchema<NonNullable<CrashTestOptions["effects"]>>().optional(),
  setUp: functionSchema<NonNullable<CrashTestOptions["setUp"]>>().optional(),
  env: z.record(z.string(), z.string()).default({}),
  faults: z.array(z.enum(FAULTS)).min(1).default(["kill"]),
  only: z.union([z.string(), z.instanceof(RegExp)]).default(""),
  sample: z.int().min(1).optional(),
  seed: z.int().default(1),
  postgresUrl: z.url({ protocol: /^postgres(ql)?$/, error: "Use a postgres:// URL" }).optional(),
  concurrency: z.int().min(1).max(64).default(4),
  timeout: durationSchema.default(120_000),
  onCase: functionSchema<NonNullable<CrashTestOptions["onCase"]>>().optional(),
});

export type CrashSettings = z.output<typeof crashTestSchema>;
