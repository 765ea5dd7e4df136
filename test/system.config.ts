import { suiteOf } from "../vitest.config.js";

export default suiteOf("system");
