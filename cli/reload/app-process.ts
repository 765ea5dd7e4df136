// Runs one version of an app. Node cannot unload a module, so each version gets a process.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { EverloopError } from "../../protocol/errors.js";
import { runDev } from "../commands/run.js";
// Before the app, since every module that follows it passes through the TypeScript loader.
import "../commands/serve.js";
import { loadDotenv } from "../dotenv.js";
import { EXIT } from "../exit-codes.js";
import { loadApp, resolveSettings } from "../internals.js";
import { settingsFrom } from "../options.js";
import type { DevFlags, Order, Report } from "./messages.js";

function report(message: Report): Promise<unknown> {
  return new Promise((sent) => process.send?.(message, sent));
}

function ordered<Type extends Order["type"]>(type: Type): Promise<Extract<Order, { type: Type }>> {
  return new Promise((resolve) =>
    process.on("message", (order: Order) => order.type === type && resolve(order as Extract<Order, { type: Type }>)),
  );
}

function noteImport(file: string): void {
  if (!/[/\\]node_modules[/\\]/.test(file)) void report({ type: "imported", file });
}

// Ctrl-C reaches both processes, and the supervisor decides what it means.
process.on("SIGINT", () => {}).on("SIGTERM", () => {});
process.on("disconnect", () => process.exit(EXIT.interrupted));

const [path, flags] = JSON.parse(process.argv[2] ?? "") as [string, DevFlags];
const [starting, stopping] = [ordered("start"), ordered("stop")];
try {
  await loadDotenv(flags.dotenv);
  const app = await loadApp(path, (url) => url.startsWith("file:") && noteImport(fileURLToPath(url)));
  for (const file of Object.keys(createRequire(import.meta.url).cache)) noteImport(file);
  await report({ type: "loaded", settings: resolveSettings({ ...app, ...settingsFrom(flags) }) });
  const { port } = await starting;
  await runDev(
    app,
    { ...flags, port: port ?? flags.port },
    {
      stopping: stopping.then(() => {}),
      isReload: port !== undefined,
      onServing: (url) => void report({ type: "serving", port: Number(new URL(url).port || 80) }),
    },
  );
} catch (error) {
  const isKnown = error instanceof EverloopError;
  const message = isKnown ? error.message : `${error instanceof Error ? error.stack : error}`;
  await report({ type: "failed", error: { code: isKnown ? error.code : "INTERNAL", message } });
}
await new Promise((flushed) => process.stdout.write("", flushed));
process.exit();
