// A process that uses the embedded Temporal of EVERLOOP_HOME, until a line on its input tells it how to end.
import { once } from "node:events";
import { resolveSettings } from "../../dist/client/settings.js";
import { openTemporal } from "../../dist/client/temporal/index.js";

const temporal = await openTemporal(resolveSettings());
console.log(temporal.connectionOptions.address);
const [order] = await once(process.stdin, "data");
process.stdin.destroy();
if (String(order) === "exit") process.exit(0);
await temporal.close();
