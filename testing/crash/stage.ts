import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Client } from "../../client/index.js";
import { DEFAULT_TASK_QUEUE, type SignalName, workflowIdOf } from "../../protocol/signals.js";
import { createLedger, dropSchema, ensureTemporalBin, Link, sqlOn } from "../internals.js";
import { type ScriptedModel, startScriptedModel } from "../model/scripted-model.js";
import type { Heard, WorkerSetup } from "./notes.js";
import type { CrashRun, CrashSettings } from "./options.js";
import { PrivateTemporal } from "./private-temporal.js";
import { startReceiver } from "./receiver.js";
import { type NoteListener, WorkerProcess } from "./worker-process.js";

export type StageSettings = Pick<
  CrashSettings,
  "app" | "model" | "modelOptions" | "setUp" | "env" | "faults" | "postgresUrl"
>;

/** A database, a Temporal server, a scripted model and workers, all thrown away at the end. */
export class Stage {
  onNote: NoteListener = () => {};
  /** By every worker, in every run. */
  readonly heard: Heard[] = [];
  /** Holds the files of Temporal and of a SQLite database. */
  readonly home = mkdtempSync(join(tmpdir(), "everloop-crash-"));
  link!: Link;
  temporal!: PrivateTemporal;
  model!: ScriptedModel;
  private setup!: WorkerSetup;
  private readonly cleanUps: (() => unknown)[] = [];
  private readonly workers: WorkerProcess[] = [];
  private isClosed = false;

  private constructor(private readonly settings: StageSettings) {}

  static async open(settings: StageSettings): Promise<Stage> {
    const stage = new Stage(settings);
    try {
      await stage.build();
      return stage;
    } catch (error) {
      await stage.close();
      throw error;
    }
  }

  get logs(): string[] {
    return this.workers.map(({ log }) => log);
  }

  newWorker(): WorkerProcess {
    if (this.isClosed) throw new Error("The stage is closed.");
    const worker = new WorkerProcess(
      this.setup,
      this.settings.env,
      (note, from) => this.onNote(note, from),
      this.heard,
    );
    this.workers.push(worker);
    this.cleanUps.push(() => worker.end());
    return worker;
  }

  runOf(id: string, client: Client): CrashRun {
    const { link } = this;
    return {
      id,
      client,
      query: (...statement) => link.db.read((reader) => sqlOn(reader, link.db.dialect).query(...statement)),
      async rollOver(session): Promise<void> {
        const temporal = await link.temporal();
        await temporal
          .call(({ workflow }) => workflow.getHandle(workflowIdOf(session.id)).signal("rollOver" satisfies SignalName))
          // A workflow that has been terminated starts afresh anyway.
          .catch((error) => (error.name === "WorkflowNotFoundError" ? undefined : Promise.reject(error)));
      },
    };
  }

  async close(): Promise<void> {
    this.isClosed = true;
    for (const cleanUp of this.cleanUps.splice(0).reverse()) await Promise.allSettled([cleanUp()]);
  }

  private async build(): Promise<void> {
    const { app, model, modelOptions, setUp, faults, postgresUrl } = this.settings;
    const { home } = this;
    this.cleanUps.push(() => rmSync(home, { recursive: true, force: true, maxRetries: 3 }));
    this.model = await startScriptedModel(model, modelOptions);
    this.cleanUps.push(() => this.model.close());
    const receiver = await startReceiver(this.heard);
    this.cleanUps.push(receiver.close);
    const bin = await ensureTemporalBin(process.env.EVERLOOP_TEMPORAL_BIN);
    this.temporal = await PrivateTemporal.prepare(bin, home, faults.includes("restartTemporal"));
    this.cleanUps.push(() => this.temporal.kill());

    const schema = `everloop_crash_${crypto.randomUUID().slice(0, 8)}`;
    const url = postgresUrl === undefined ? undefined : new URL(postgresUrl);
    url?.searchParams.set("schema", schema);
    const databaseUrl = url?.href ?? `file:${join(home, "everloop.db")}`;
    const temporal = { address: this.temporal.address, namespace: "default", tls: false } as const;
    const settings = { home, databaseUrl, temporal, taskQueue: DEFAULT_TASK_QUEUE, encryptionKeys: [], migrate: true };
    const path = String(app).startsWith("file:") ? fileURLToPath(app) : String(app);
    this.setup = { app: path, provider: this.model.provider, receiverUrl: receiver.url, settings };

    this.link = await Link.open({ ...settings, embeddings: false });
    const { db } = this.link;
    this.cleanUps.push(() => this.link.close());
    if (url) this.cleanUps.push(() => dropSchema(db, schema));
    await createLedger(db);
    await db.write(async (queries) => setUp?.(sqlOn(queries, db.dialect)));
    await this.temporal.start();
  }
}
