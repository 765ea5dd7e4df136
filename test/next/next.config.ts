import { defineConfig } from "vitest/config";
import { common } from "../../vitest.config.js";

export default defineConfig({
  test: {
    ...common,
    include: ["test/next/*.slow.ts"],
    testTimeout: 900_000,
    maxWorkers: 1,
    expect: { poll: { timeout: 120_000 } },
  },
});
