import { setImmediate as nextTick } from "node:timers/promises";
import { z } from "zod";
import { defineTool, type Tool, ToolError } from "../../assistant/index.js";
import { sliceText } from "../../conversation/text.js";
import { linesOf, readableText } from "../show-file.js";

const MATCHES = 100;
const AROUND_MATCH = 120;

export const searchFiles: Tool = defineTool({
  name: "search_files",
  description:
    "Find the lines that contain some text, in any letter case, in the text files and PDFs of your workspace.",
  sideEffects: false,
  input: z.object({
    query: z.string().min(1).max(500).describe("Plain text within one line. It is not a pattern."),
    path: z.string().default("").describe("A folder or one file. Default: everywhere."),
  }),
  async run({ query, path: folder }, { files, signal }) {
    const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "iu");
    const matches: string[] = [];
    let unread = 0;
    for (const { path } of await files.list(folder)) {
      // SQLite never waits, and other sessions' steps share this event loop.
      await nextTick(undefined, { signal });
      let text = "";
      try {
        text = await readableText(path, await files.read(path));
      } catch (error) {
        if (!(error instanceof ToolError)) throw error;
        unread++;
      }
      let number = 0;
      for (const line of pattern.test(text) ? linesOf(text) : []) {
        number++;
        const at = line.search(pattern);
        if (at < 0) continue;
        if (matches.length === MATCHES) return `${matches.join("\n")}\n[There are more. Narrow the query or the path.]`;
        const excerpt = sliceText(line, Math.max(0, at - AROUND_MATCH), at + query.length + AROUND_MATCH);
        matches.push(`${path}:${number}: ${excerpt.trim()}`);
      }
    }
    const note = unread > 0 ? `\n[Files without text, which were not searched: ${unread}.]` : "";
    return (matches.join("\n") || "No match.") + note;
  },
});
