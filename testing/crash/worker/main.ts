// The process that the kit kills: the user's assistants on an ordinary worker, watched from outside.

import { startEverloop } from "../../../index.js";
import { loadApp } from "../../internals.js";
import type { ToWorker, WorkerSetup } from "../notes.js";
import { reportAttempts, tell } from "./attempts.js";
import { tapAssistant } from "./tap-assistant.js";
import { tapHandlers } from "./tap-handlers.js";
import { tapModel } from "./tap-model.js";

process.once("disconnect", () => process.exit());

const { app, provider, settings }: WorkerSetup = JSON.parse(process.env.EVERLOOP_CRASH_SETUP as string);
tapModel(provider.baseURL);
// The app's other options name its real database, Temporal, webhooks and ports.
const { assistants, activityInterceptors = [], onEvent = {} } = await loadApp(app);
for (const assistant of assistants) tapAssistant(assistant, provider);

process.on("message", async ({ type }: ToWorker) => {
  if (type !== "start") return;
  await startEverloop({
    ...settings,
    assistants,
    embeddings: false,
    onEvent: tapHandlers(onEvent),
    // A handler that always throws is reported at once, and not as a run that never ends.
    outbox: { retry: { maxAttempts: 5, initialDelay: 50 } },
    activityInterceptors: [reportAttempts, ...activityInterceptors],
  });
  tell({ type: "started" });
});
tell({ type: "loaded" });
