// This file is bundled into the workflow, so it does no I/O. Each state that `step` returns is saved.
import { defineLoop, done } from "everloop/workflows";
import type { strategies } from "./strategies.js";

type State =
  | { phase: "starting" }
  | { phase: "refining"; objective: string; question: string; answer: string }
  | { phase: "confirming"; objective: string };

export const refineObjective = defineLoop<State, typeof strategies>({
  name: "refine-objective",
  initial: { phase: "starting" },
  async step(state, ctx) {
    switch (state.phase) {
      case "starting":
        return { phase: "refining", objective: ctx.message, question: "", answer: "" };

      case "refining": {
        const { parsedResult } = await ctx.executeStrategy("refine_user_context", state);
        const { objective } = parsedResult.arguments;
        if (parsedResult.name === "request_confirmation") return { phase: "confirming", objective };
        const { question } = parsedResult.arguments;
        return { phase: "refining", objective, question, answer: await ctx.ask(question) };
      }

      case "confirming": {
        const { objective } = state;
        const question = `Your objective: ${objective} Is that right?`;
        const answer = await ctx.ask(question);
        const { parsedResult } = await ctx.executeStrategy("read_confirmation", { objective, answer });
        if (parsedResult.name === "keep_refining") return { phase: "refining", objective, question, answer };
        await ctx.say("Your objective is saved.");
        return done({ objective });
      }
    }
  },
});
