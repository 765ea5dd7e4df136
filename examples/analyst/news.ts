// A long tool. Each page is stored with a checkpoint, so a worker that takes over reads no finished page again.
import { setTimeout as delay } from "node:timers/promises";
import { defineTool } from "everloop";
import { z } from "zod";

const PAGES = 10;

/** Stands in for a slow service. */
async function fetchPage(market: string, page: number, signal: AbortSignal): Promise<string> {
  await delay(100, undefined, { signal });
  return page === 7 ? `A port strike delays parcels in ${market}.` : "Nothing of note.";
}

export const fetchNews = defineTool({
  name: "fetch_news",
  description: "Copy today's news on a market to news.md in the workspace.",
  input: z.object({ market: z.string() }),
  timeout: "3h",
  async run({ market }, ctx) {
    for (let page = Number(ctx.lastCheckpoint ?? 1); page <= PAGES; page++) {
      await ctx.files.append("news.md", `Page ${page}: ${await fetchPage(market, page, ctx.signal)}\n`);
      await ctx.checkpoint(page + 1);
    }
    return `Copied ${PAGES} pages.`;
  },
});
