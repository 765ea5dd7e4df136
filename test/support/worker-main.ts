import { startEverloop } from "everloop";

const { module, provider, settings } = JSON.parse(process.argv[2] as string);
const { default: assistantsFor } = await import(module);
const app = await startEverloop({ drainTimeout: 200, ...settings, assistants: await assistantsFor(provider) });
process.once("SIGTERM", () => app.close().then(() => process.exit()));
process.once("disconnect", () => process.exit());
process.send?.("ready");
