import { type Everloop, type EverloopOptions, startEverloop } from "../../index.js";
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
  stopping: Promise<void> = untilStopped(),
): Promise<void> {
  await using app = await startEverloop(options);
  await using _beside = await beside?.(app);
  print(`Worker ready, with ${options.assistants.map(({ name }) => name).join(", ")}.`);
  await stopping;
  print("Finishing the steps in progress. Ctrl-C stops at once.");
}

export async function worker(path: string, options: GlobalOptions): Promise<void> {
  await runUntilStopped({ ...(await loadApp(path)), ...settingsFrom(options) });
}

/** The worker, with the API and the console beside it. Resolves once it has stopped. */
export function runDev(
  app: EverloopOptions,
  options: GlobalOptions & ServerFlags,
  {
    stopping,
    isReload,
    onServing,
  }: { stopping?: Promise<void>; isReload?: boolean; onServing?: (url: string) => void } = {},
): Promise<void> {
  const serve = async (client: Everloop): Promise<AsyncDisposable> => {
    const { announceServer, startDevServer } = await import("./serve.js");
    const uiUrl = await client.temporalUiUrl();
    const server = await startDevServer(client, options);
    onServing?.(server.url);
    if (isReload) return server;
    announceServer(client, server);
    if (uiUrl) print(`Temporal UI  ${uiUrl}`);
    print('Chat         run "everloop chat" in another terminal');
    return server;
  };
  return runUntilStopped({ ...app, ...settingsFrom(options) }, serve, stopping);
}
