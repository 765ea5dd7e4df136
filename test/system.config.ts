import { defineConfig } from "vitest/config";
import base, { SYSTEM_TESTS } from "../vitest.config.js";

export default defineConfig({ test: { ...base.test, include: SYSTEM_TESTS, exclude: [] } });
