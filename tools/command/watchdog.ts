import { signalGroup } from "./process-group.js";

// A program of its own. The worker never writes to this pipe, which the system closes however the worker dies.
process.stdin.on("close", () => signalGroup(Number(process.argv[2]), "SIGKILL")).resume();
