import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/live/local/*.test.ts"],
    // The servers come first, since their downloads may need the proxy settings that the other set-up removes.
    globalSetup: ["test/live/local/servers.ts", "test/support/global-setup.ts"],
    reporters: "verbose",
    testTimeout: 600_000,
    hookTimeout: 120_000,
    server: { deps: { external: [/\/dist\//] } },
  },
});
