import { defineConfig } from "vitest/config";

/** These start many processes, servers or a browser. `npm run test:system` runs them. */
export const SYSTEM_TESTS = ["cli", "console", "crash", "embedded", "examples", "package", "production"].map(
  (folder) => `test/${folder}/**/*.test.ts`,
);

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/live/**", ...SYSTEM_TESTS],
    globalSetup: "test/support/global-setup.ts",
    // Tests wait for events. These limits only end a test that hangs.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // More than the cores of a small machine, since many tests spend their time waiting for a timeout of Temporal's.
    maxWorkers: 3,
    // Tests import the built package, as users do, and Node loads it untransformed.
    server: { deps: { external: [/\/dist\//] } },
  },
});
