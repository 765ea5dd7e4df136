import { defineLoop, done } from "everloop/workflows";

export const greeting = defineLoop({
  name: "greeting",
  initial: { name: "" },
  async step({ name }, ctx) {
    if (!name) return { name: await ctx.ask("What is your name?") };
    return done(`${name} likes ${await ctx.ask("What do you like?")}.`);
  },
});
