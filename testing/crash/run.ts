import { setTimeout as delay } from "node:timers/promises";
import { randomId } from "../../conversation/ids.js";
import { messageOf } from "../../protocol/errors.js";
import { BoundaryNames } from "./boundaries.js";
import { compareEffects } from "./effects.js";
import { repeatedRuns } from "./evidence.js";
import { checkInvariants } from "./invariants.js";
import { findLeaks } from "./leaks.js";
import type { Note } from "./notes.js";
import type { CrashSettings } from "./options.js";
import type { CrashCase, Fault, Violation } from "./report.js";
import type { Stage } from "./stage.js";
import { strike } from "./strike.js";
import { Witness } from "./witness.js";
import type { WorkerProcess } from "./worker-process.js";

const POLL_MS = 50;

export interface Plan {
  boundary: string;
  fault: Fault;
  /** Those of the run without a fault. */
  effects: string[];
}

/** One run of the scenario. With a plan, its worker is struck at one boundary, and a new one takes over. */
export class Run {
  readonly boundaries: string[] = [];
  effects: string[] = [];
  private readonly id = `run-${randomId().slice(0, 8)}`;
  private readonly notes: Note[] = [];
  /** The struck worker's attempts that have not ended. */
  private readonly open = new Set<string>();
  private readonly leaks = new Set<string>();
  private readonly names: BoundaryNames;
  private readonly witness: Witness;
  private readonly ended = new AbortController();
  private readonly successor: WorkerProcess | undefined;
  private blow: { note: Note; at: number; takenOver: Promise<void> } | undefined;
  private recoveryMs: number | undefined;
  private fail: (error: unknown) => void = () => {};
  private letZombieGoOn: () => void = () => {};

  constructor(
    private readonly settings: CrashSettings,
    private readonly stage: Stage,
    private readonly worker: WorkerProcess,
    private readonly plan?: Plan,
  ) {
    this.names = new BoundaryNames(stage.link.db, this.id);
    this.witness = new Witness(stage.link, this.id);
    this.successor = plan && stage.newWorker();
  }

  /** The worker that serves the next run. */
  get survivor(): WorkerProcess {
    return (this.blow && this.successor) || this.worker;
  }

  async perform(): Promise<CrashCase> {
    const { timeout } = this.settings;
    await this.successor?.loaded;
    const broken = new Promise<never>((_resolve, reject) => {
      this.fail = reject;
    });
    const timer = setTimeout(() => this.fail(new Error(`It had not finished after ${timeout / 1000} s.`)), timeout);
    this.stage.onNote = (note, from) => this.hear(note, from).catch(this.fail);
    const crashes = [this.worker, this.successor].flatMap((worker) => worker?.crashed ?? []);
    const violations = await Promise.race([this.play(), broken, ...crashes]).catch((error): Violation[] => [
      { invariant: "the scenario passes", detail: messageOf(error) },
    ]);
    clearTimeout(timer);
    this.stage.onNote = () => {};
    this.ended.abort();
    await Promise.all([this.witness.close(), (this.blow ? this.worker : this.successor)?.end()]);

    const repeated = repeatedRuns(this.notes).flatMap(([{ work }]) => (work.atMostOnce ? [] : work.tool));
    const outcome = { struck: this.blow !== undefined, violations, recoveryMs: this.recoveryMs };
    return { boundary: this.plan?.boundary, fault: this.plan?.fault, ...outcome, repeatedTools: repeated };
  }

  private async play(): Promise<Violation[]> {
    const { settings, stage, witness, notes, plan } = this;
    const run = stage.runOf(this.id, witness);
    await settings.scenario(run);
    await witness.stopSchedules();
    // A turn's result can be read before its last boundaries are passed.
    await witness.untilQuiet();
    await this.blow?.takenOver;
    await witness.untilQuiet();
    if (this.blow && plan?.fault === "freeze") await this.wakeZombie();

    const rejected = stage.model.rejected.splice(0).map(({ request }) => request);
    const sessions = await witness.evidence();
    await this.lookForSecrets(sessions.map(({ record }) => record.id));
    const evidence = { sessions, notes, rejected, heard: stage.heard, leaks: [...this.leaks] };
    const violations = checkInvariants(evidence);
    this.effects = ((await settings.effects?.(run)) ?? []).map((effect) => effect.replaceAll(this.id, "<id>"));
    return plan ? [...violations, ...compareEffects(plan.effects, this.effects, evidence)] : violations;
  }

  private async hear(note: Note, from: WorkerProcess): Promise<void> {
    const { phase, attempt } = note;
    // A tool that ignores its abort reports on after its attempt has ended, which must not open that again.
    if (from === this.worker && phase === "before") this.open.add(attempt.id);
    if (phase === "after" || phase === "failed") this.open.delete(attempt.id);
    if (from === this.successor && phase === "after") this.timeRecovery(note);
    this.notes.push(note);
    const boundary = this.blow ? undefined : await this.names.of(note);
    if (boundary) this.boundaries.push(boundary);
    if (this.plan && boundary === this.plan.boundary) await this.strikeAt(note, this.plan.fault);
  }

  private async strikeAt(note: Note, fault: Fault): Promise<void> {
    const takenOver = strike(this.stage, this.worker, fault, note)
      // Now, since a turn's secrets are removed when it ends.
      .then(() => this.lookForSecrets([]))
      .then(() => this.successor?.start());
    this.blow = { note, at: Date.now(), takenOver };
    const woken = new Promise<void>((resolve) => {
      this.letZombieGoOn = resolve;
    });
    await Promise.all([takenOver, woken]);
  }

  private async lookForSecrets(sessionIds: string[]): Promise<void> {
    for (const place of await findLeaks(this.stage, this.witness.secrets, sessionIds)) this.leaks.add(place);
  }

  private timeRecovery({ attempt }: Note): void {
    if (!this.blow) return;
    const { task, sessionId } = this.blow.note.attempt;
    // A new workflow schedules activities of its own.
    const isNewWorkflow = this.plan?.fault === "terminate" || this.plan?.fault === "loseTemporal";
    const isSequel = isNewWorkflow && attempt.sessionId === sessionId;
    if (attempt.task === task || isSequel) this.recoveryMs ??= Date.now() - this.blow.at;
  }

  private async wakeZombie(): Promise<void> {
    this.worker.wake();
    this.letZombieGoOn();
    do await delay(POLL_MS, undefined, { signal: this.ended.signal });
    while (this.open.size > 0);
    await this.witness.untilQuiet();
  }
}
