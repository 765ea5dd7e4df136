import { createAssistant, defineTool, type ProviderOptions } from "everloop";
import { z } from "zod";
import { report } from "../support/report.js";

const crawl = defineTool({
  name: "crawl",
  description: "Read ten pages.",
  input: z.object({}),
  async run(_input, ctx) {
    ctx.commit((tx) => tx.execute`CREATE TABLE IF NOT EXISTS pages (number INTEGER)`);
    for (let page = Number(ctx.lastCheckpoint ?? 1); page <= 10; page++) {
      ctx.commit((tx) => tx.execute`INSERT INTO pages VALUES (${page})`);
      await report("page", { page });
      await report(`page ${page}`);
      await ctx.checkpoint(page + 1);
    }
    return (await ctx.query<{ number: number }>`SELECT number FROM pages`).map(({ number }) => number).join();
  },
});

export default (provider: ProviderOptions) => [
  createAssistant({ name: "helper", model: "gpt-4o", provider, memory: false, tools: [crawl] }),
];
