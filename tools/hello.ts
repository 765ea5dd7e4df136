import { z } from "zod";
import { defineTool } from "../assistant/index.js";

export const hello = defineTool({
  name: "hello",
  sideEffects: false,
  description: "Greet someone by name.",
  input: z.object({ name: z.string() }),
  run: ({ name }) => `Hello, ${name}!`,
});
