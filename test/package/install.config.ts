import { defineConfig } from "vitest/config";
import { common } from "../../vitest.config.js";

export default defineConfig({
  test: { ...common, include: ["test/package/install.slow.ts"], testTimeout: 1_200_000, hookTimeout: 600_000 },
});
