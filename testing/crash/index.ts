import type { CrashTestOptions } from "./options.js";
import type { CrashReport } from "./report.js";

export type { CrashRun, CrashTestOptions } from "./options.js";
export {
  type CrashCase,
  type CrashReport,
  CrashTestError,
  type Fault,
  type Invariant,
  type Violation,
} from "./report.js";

/**
 * Runs a scenario once to find its boundaries, then again for each, with a real SIGKILL of the worker there.
 * It brings its own database, Temporal and model.
 * @example
 * const report = await crashTest({
 *   app: new URL("./app.ts", import.meta.url),
 *   model: ({ step }) => (step === 0 ? calls("refund", { orderId: "A7" }) : "Refunded."),
 *   async scenario({ client, id }) {
 *     await (await client.startSession("support", id)).processMessage("Refund order A7.");
 *   },
 * });
 * console.log(report.summary);
 * @throws CrashTestError when an invariant breaks. EverloopError when the options or the app are wrong.
 */
export async function crashTest(options: CrashTestOptions): Promise<CrashReport> {
  // Loaded on use, so that a test that only scripts a model does not pay for the database and Temporal.
  const { runCrashTest } = await import("./crash-test.js");
  return runCrashTest(options);
}
