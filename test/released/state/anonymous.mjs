// Temporal and the database store the host of each worker, and a fixture should name no machine.
import { syncBuiltinESMExports } from "node:module";
import os from "node:os";

os.hostname = () => "host";
syncBuiltinESMExports();
