// `npm run test:live`: against the provider that the environment names, or with --local against servers that it sets up.
import { parseCLI, startVitest } from "vitest/node";

const args = process.argv.slice(2);
const config = args.includes("--local") ? "test/live/local/vitest.config.ts" : "test/live/vitest.config.ts";
const { filter, options } = parseCLI(["vitest", "run", ...args.filter((arg) => arg !== "--local")]);
const vitest = await startVitest("test", filter, { ...options, config });
await vitest.exit();
