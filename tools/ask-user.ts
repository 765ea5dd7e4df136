import { z } from "zod";
import { defineTool } from "../assistant/index.js";

/** The question becomes the turn's reply, so the wait holds no worker and may last for months. */
export const askUser = defineTool({
  name: "ask_user",
  sideEffects: false,
  description: "Ask the user for something that you need in order to go on. Their next message is the answer.",
  input: z.object({
    question: z.string().trim().min(1),
    choices: z.array(z.string()).max(20).optional().describe("Answers to choose from, if there are only a few."),
  }),
  run({ question, choices = [] }, ctx) {
    ctx.endTurn([question, ...choices.map((choice, index) => `${index + 1}. ${choice}`)].join("\n"));
    return "The question was put to the user. Their next message is the answer.";
  },
});
