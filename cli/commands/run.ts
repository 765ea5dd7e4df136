import { type Everloop, type EverloopOptions, startEverloop } from "../../index.js";
import { EverloopError } from "../../workflows/errors.js";
import { exitOnInterrupt } from "../connection.js";
import { loadApp } from "../load-app.js";
import { type GlobalOptions, settingsFrom } from "../options.js";
import { print } from "../terminal.js";

export async function startApp(path: string, options: GlobalOptions): Promise<Everloop> {
  return startEverloop({ ...(await loadApp(path)), ...settingsFrom(options) });
}

/** Runs until SIGTERM or Ctrl-C, then drains. A second one stops at once, which loses nothing either. */
async function runUntilStopped(options: EverloopOptions, announce: (app: Everloop) => Promise<void>): Promise<void> {
  // Listening from the start, so that a signal during start-up also ends in a clean stop.
  const stopping = new Promise<void>((resolve) => {
    const stop = (): void => {
      exitOnInterrupt();
      resolve();
    };
    process.once("SIGINT", stop).once("SIGTERM", stop);
  });
  await using app = await startEverloop(options);
  await announce(app);
  print(`Worker ready, with ${options.assistants.map(({ name }) => name).join(", ")}.`);
  await stopping;
  print("Finishing the steps in progress. Ctrl-C stops at once.");
}

export async function worker(path: string, options: GlobalOptions): Promise<void> {
  await runUntilStopped({ ...(await loadApp(path)), ...settingsFrom(options) }, async () => {});
}

export async function dev(path: string | undefined, options: GlobalOptions & { model?: string }): Promise<void> {
  if (path !== undefined && options.model !== undefined) {
    throw new EverloopError("INVALID_ARGUMENT", "--model is for the general assistant. An app names its own models.");
  }
  const app = path === undefined ? (await import("../general-app.js")).generalApp(options.model) : await loadApp(path);
  await runUntilStopped({ ...app, ...settingsFrom(options) }, async (client) => {
    const uiUrl = await client.temporalUiUrl();
    if (uiUrl) print(`Temporal UI  ${uiUrl}`);
    print('Chat         run "everloop chat" in another terminal');
  });
}
