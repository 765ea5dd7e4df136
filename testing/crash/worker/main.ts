// The process that the kit kills: the user's assistants on an ordinary worker, watched from outside.

import { startEverloop } from "../../../index.js";
import { loadApp, withSuccessors } from "../../internals.js";
import type { ToWorker, WorkerSetup } from "../notes.js";
import { reportAttempts, tell } from "./attempts.js";
import { tapAssistant } from "./tap-assistant.js";
import { tapModel } from "./tap-model.js";
import { redirectWebhooks, tapHandlers } from "./tap-subscribers.js";

process.once("disconnect", () => process.exit());

const { app, provider, receiverUrl, settings }: WorkerSetup = JSON.parse(process.env.EVERLOOP_CRASH_SETUP as string);
tapModel(provider.baseURL);
// The app's other options name its real database, Temporal and ports.
const { assistants, activityInterceptors = [], onEvent = {}, webhooks = [] } = await loadApp(app);
for (const assistant of withSuccessors(assistants)) tapAssistant(assistant, provider);

process.on("message", async ({ type }: ToWorker) => {
  if (type !== "start") return;
  await startEverloop({
    ...settings,
    assistants,
    embeddings: false,
    onEvent: tapHandlers(onEvent),
    webhooks: redirectWebhooks(webhooks, receiverUrl),
    // A handler that always throws is reported at once, and not as a run that never ends.
    outbox: { retry: { maxAttempts: 5, initialDelay: 50 } },
    activityInterceptors: [reportAttempts, ...activityInterceptors],
  });
  tell({ type: "started" });
});
tell({ type: "loaded" });
