import { defineLoop, done } from "everloop/workflows";

export const survey = defineLoop({
  name: "survey",
  initial: { name: "" },
  async step({ name }, ctx) {
    if (ctx.message === "nap") {
      await ctx.say("Sleeping.");
      await ctx.sleep("20s");
      return done("Awake.");
    }
    if (!name) return { name: await ctx.ask("What is your name?") };
    return done(`${name} likes ${await ctx.ask("What do you like?")}.`);
  },
});
