// One worker, one Temporal and one scripted model for all the tests of a file.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { randomId } from "../conversation/ids.js";
import {
  type Assistant,
  type Everloop,
  type EverloopOptions,
  type Session,
  type StartOptions,
  startEverloop,
} from "../index.js";
import { EverloopError } from "../protocol/errors.js";
import { PrivateTemporal } from "./crash/private-temporal.js";
import { delegateOf, ensureTemporalBin, type ProviderOptions, withSuccessors } from "./internals.js";
import { pointAt } from "./model/point-at.js";
import {
  type Script,
  type ScriptedModel,
  type ScriptedModelOptions,
  startScriptedModel,
} from "./model/scripted-model.js";

export interface TestApp extends AsyncDisposable {
  client: Everloop;
  model: ScriptedModel;
  /** A new session, of a new user unless one is named. From now on the model answers from `script`. */
  session(assistant: Assistant, script: Script, options?: StartOptions): Promise<Session>;
  /** Ends everything, removes its data, and gives the assistants their own models back. */
  close(): Promise<void>;
}

/** Delegates and successors may show up only when a session's tools are chosen. Returns the function that undoes this. */
function pointAllAt(assistants: Assistant[], provider: ProviderOptions): () => void {
  const undos = new Map<Assistant, () => void>();
  const point = (assistant: Assistant | undefined): void => {
    if (!assistant || undos.has(assistant)) return;
    const { toolsFor } = assistant;
    const undo = pointAt(assistant, provider);
    undos.set(assistant, () => {
      undo();
      assistant.toolsFor = toolsFor;
    });
    assistant.toolsFor = async (session) => {
      const tools = await toolsFor.call(assistant, session);
      for (const tool of tools) point(delegateOf(tool));
      return tools;
    };
  };
  for (const assistant of withSuccessors(assistants)) point(assistant);
  return () => {
    for (const undo of undos.values()) undo();
  };
}

/**
 * Runs an app as it is, on a scripted model. Whatever the app or the environment name, it has a database and a
 * Temporal of its own, sends no webhook, and asks no provider for embeddings unless the app has `embeddings`.
 * @example
 * await using app = await startTestApp({ assistants: [assistant] });
 * const session = await app.session(assistant, ["Hello, Ada."]);
 * console.log((await session.processMessage("I am Ada.")).response);
 */
export async function startTestApp(app: EverloopOptions, modelOptions: ScriptedModelOptions = {}): Promise<TestApp> {
  if (!Array.isArray(app?.assistants)) {
    throw new EverloopError(
      "INVALID_SETTINGS",
      "startTestApp takes the options of startEverloop, such as { assistants: [support] }.",
    );
  }
  const home = mkdtempSync(join(tmpdir(), "everloop-test-app-"));
  const endings: (() => unknown)[] = [() => rmSync(home, { recursive: true, force: true, maxRetries: 3 })];
  const close = async (): Promise<void> => {
    for (let end = endings.pop(); end; end = endings.pop()) await end();
  };
  try {
    const model = await startScriptedModel([], modelOptions);
    endings.push(model.close, pointAllAt(app.assistants, model.provider));
    const bin = await ensureTemporalBin(app.temporalBin ?? (process.env.EVERLOOP_TEMPORAL_BIN?.trim() || undefined));
    const temporal = await PrivateTemporal.prepare(bin, home, false);
    endings.push(() => temporal.kill());
    await temporal.start();
    const client = await startEverloop({
      embeddings: false,
      drainTimeout: 1000,
      ...app,
      home,
      databaseUrl: `file:${join(home, "everloop.db")}`,
      migrate: true,
      temporal: { address: temporal.address, namespace: "default", tls: false },
      webhooks: [],
      monitorPort: 0,
      monitorHost: "127.0.0.1",
    });
    endings.push(() => client.close());
    const session: TestApp["session"] = (assistant, script, options) => {
      model.reset(script);
      return client.startSession(assistant, `test-${randomId()}`, options);
    };
    return { client, model, session, close, [Symbol.asyncDispose]: close };
  } catch (error) {
    await close();
    throw error;
  }
}
