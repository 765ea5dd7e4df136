import { defineConfig } from "vitest/config";
import base from "../../vitest.config.js";

export default defineConfig({
  test: { ...base.test, include: ["test/package/install.slow.ts"], testTimeout: 1_200_000, hookTimeout: 600_000 },
});
