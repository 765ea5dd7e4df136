import { digestOf } from "../../conversation/ids.js";
import { validate } from "../../conversation/validate.js";
import { EverloopError } from "../../protocol/errors.js";
import { type CrashSettings, type CrashTestOptions, crashTestSchema } from "./options.js";
import { type CrashCase, type CrashReport, CrashTestError, type Fault, reportOn } from "./report.js";
import { type Plan, Run } from "./run.js";
import { Stage } from "./stage.js";
import type { WorkerProcess } from "./worker-process.js";

/** Runs one case after another. The worker that takes over in one is struck in the next, which halves the starts. */
class Lane {
  private stage: Stage | undefined;
  private worker: WorkerProcess | undefined;

  constructor(private readonly settings: CrashSettings) {}

  async run(plan?: Plan): Promise<[CrashCase, Run]> {
    this.stage ??= await Stage.open(this.settings);
    if (!this.worker) {
      this.worker = this.stage.newWorker();
      await this.worker.start();
    }
    const run = new Run(this.settings, this.stage, this.worker, plan);
    const outcome = await run.perform();
    this.worker = run.survivor;
    if (plan) this.settings.onCase?.(outcome);
    // What a failed run leaves behind must not be blamed on the next.
    if (outcome.violations.length > 0) await this.close();
    return [outcome, run];
  }

  async close(): Promise<void> {
    await this.stage?.close();
    [this.stage, this.worker] = [undefined, undefined];
  }
}

function choosePlans({ faults, only, sample, seed, postgresUrl }: CrashSettings, { boundaries, effects }: Run): Plan[] {
  const wanted = boundaries.filter((name) => (typeof only === "string" ? name.includes(only) : name.search(only) >= 0));
  const ranked = (fault: Fault): { plan: Plan; rank: number }[] =>
    wanted
      // On SQLite, that worker would keep the only write lock for as long as it is frozen.
      .filter((name) => postgresUrl || fault !== "freeze" || !name.includes("inside its commit"))
      .map((boundary) => ({ boundary, lot: digestOf(seed, fault, boundary) }))
      .sort((a, b) => (a.lot < b.lot ? -1 : 1))
      .map(({ boundary }, rank) => ({ plan: { boundary, fault, effects }, rank }));
  const all = [...new Set(faults)].flatMap(ranked).sort((a, b) => a.rank - b.rank);
  if (all.length > 0) return all.slice(0, sample).map(({ plan }) => plan);
  const message =
    boundaries.length > 0
      ? `The option only matches no boundary. They are:\n${boundaries.join("\n")}`
      : "The scenario made no worker do anything. Have it start a session and send a message.";
  throw new EverloopError("INVALID_ARGUMENT", message);
}

async function runPlans(lanes: Lane[], plans: Plan[]): Promise<CrashCase[]> {
  const cases: CrashCase[] = [];
  const waiting = [...plans.entries()];
  const work = async (lane: Lane): Promise<void> => {
    try {
      for (let next = waiting.shift(); next; next = waiting.shift()) [cases[next[0]]] = await lane.run(next[1]);
    } finally {
      waiting.length = 0;
      await lane.close();
    }
  };
  for (const result of await Promise.allSettled(lanes.map(work))) if (result.status === "rejected") throw result.reason;
  return cases;
}

export async function runCrashTest(options: CrashTestOptions): Promise<CrashReport> {
  const settings = validate(crashTestSchema, options, "INVALID_ARGUMENT", "An option of crashTest");
  const first = new Lane(settings);
  try {
    const [clean, run] = await first.run();
    if (clean.violations.length > 0) throw new CrashTestError(reportOn(run.boundaries, [clean]));
    const lanes = [first, ...Array.from({ length: settings.concurrency - 1 }, () => new Lane(settings))];
    const report = reportOn(run.boundaries, await runPlans(lanes, choosePlans(settings, run)));
    const holds = report.cases.every(({ violations }) => violations.length === 0);
    if (holds && report.cases.some(({ struck }) => struck)) return report;
    throw new CrashTestError(report);
  } finally {
    await first.close();
  }
}
