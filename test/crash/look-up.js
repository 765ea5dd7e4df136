import { defineTool } from "everloop";
import { z } from "zod";

export const lookUp = defineTool({
  name: "look_up",
  description: "Look something up, and keep a note of it.",
  input: z.object({ topic: z.string() }),
  run({ topic }, ctx) {
    ctx.commit((tx) => tx.execute`INSERT INTO notes VALUES (${ctx.userId}, ${topic})`);
    return `Notes on ${topic}.`;
  },
});
