import { startEverloop } from "everloop";
import { appFor } from "./app.js";

const { provider, settings } = JSON.parse(process.argv[2] as string);
await startEverloop({ ...settings, ...appFor(provider, "before").options });
// Temporal stores the stack of a failed activity, which would name this checkout's path.
Error.stackTraceLimit = 0;
process.once("disconnect", () => process.exit());
process.send?.("ready");
