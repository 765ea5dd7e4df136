import { defineConfig } from "vitest/config";
import base from "../../vitest.config.js";

export default defineConfig({
  test: {
    ...base.test,
    include: ["test/next/*.slow.ts"],
    testTimeout: 900_000,
    maxWorkers: 1,
    expect: { poll: { timeout: 120_000 } },
  },
});
