import { defineLoop, done } from "everloop/workflows";

export const planLoop = defineLoop({
  name: "plan",
  initial: {},
  async step({ goal }, ctx) {
    if (!goal) {
      await ctx.say("Let me think. ");
      const { parsedResult } = await ctx.executeStrategy("refine", { wish: ctx.message });
      return parsedResult.arguments;
    }
    const answer = await ctx.ask(`Shall I ${goal}?`);
    const { response } = await ctx.runTurn(`Look up how to ${goal}.`);
    return done(`${answer}: ${response}`);
  },
});
