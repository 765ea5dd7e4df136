import { startEverloop } from "everloop";
import { register } from "tsx/esm/api";

// Only now, since its hooks would slow the loading of the package.
register();
const { module, provider, settings } = JSON.parse(process.argv[2]);
const { default: assistantsFor } = await import(module);
const app = await startEverloop({ drainTimeout: 200, ...settings, assistants: await assistantsFor(provider) });
process.once("SIGTERM", () => app.close().then(() => process.exit()));
process.once("disconnect", () => process.exit());
process.send?.("ready");
