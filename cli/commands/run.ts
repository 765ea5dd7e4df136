import { type Everloop, type EverloopOptions, startEverloop } from "../../index.js";
import { EverloopError } from "../../protocol/errors.js";
import { untilStopped } from "../connection.js";
import { loadApp } from "../internals.js";
import { type GlobalOptions, settingsFrom } from "../options.js";
import { print } from "../terminal.js";
import type { ServerFlags } from "./serve.js";

export async function startApp(path: string, options: GlobalOptions): Promise<Everloop> {
  return startEverloop({ ...(await loadApp(path)), ...settingsFrom(options) });
}

/** Runs until SIGTERM or Ctrl-C, then drains. A second one stops at once, which loses nothing either. */
async function runUntilStopped(
  options: EverloopOptions,
  beside?: (app: Everloop) => Promise<AsyncDisposable>,
): Promise<void> {
  const stopping = untilStopped();
  await using app = await startEverloop(options);
  await using _beside = await beside?.(app);
  print(`Worker ready, with ${options.assistants.map(({ name }) => name).join(", ")}.`);
  await stopping;
  print("Finishing the steps in progress. Ctrl-C stops at once.");
}

export async function worker(path: string, options: GlobalOptions): Promise<void> {
  await runUntilStopped({ ...(await loadApp(path)), ...settingsFrom(options) });
}

export async function dev(
  path: string | undefined,
  options: GlobalOptions & ServerFlags & { model?: string },
): Promise<void> {
  if (path !== undefined && options.model !== undefined) {
    throw new EverloopError("INVALID_ARGUMENT", "--model is for the general assistant. An app names its own models.");
  }
  const app = path === undefined ? (await import("../general-app.js")).generalApp(options.model) : await loadApp(path);
  await runUntilStopped({ ...app, ...settingsFrom(options) }, async (client) => {
    const { announceServer, startDevServer } = await import("./serve.js");
    const uiUrl = await client.temporalUiUrl();
    const server = await startDevServer(client, options);
    announceServer(client, server);
    if (uiUrl) print(`Temporal UI  ${uiUrl}`);
    print('Chat         run "everloop chat" in another terminal');
    return server;
  });
}
