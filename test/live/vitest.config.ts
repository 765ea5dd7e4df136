import { defineConfig } from "vitest/config";

// Apart from the main run, whose set-up hides the developer's keys from the tests.
export default defineConfig({
  test: {
    include: ["test/live/*.test.ts"],
    reporters: "verbose",
    testTimeout: 600_000,
    hookTimeout: 120_000,
    server: { deps: { external: [/\/dist\//] } },
  },
});
