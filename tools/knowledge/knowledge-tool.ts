import { statSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { defineTool, type Tool } from "../../assistant/index.js";
import { validate } from "../../conversation/validate.js";
import { EverloopError } from "../../protocol/errors.js";
import { FolderIndex } from "./folder-index.js";

export interface KnowledgeOptions {
  /** Its Markdown and text files are searched, in subfolders too. */
  folder: string | URL;
  /** Default: "search_knowledge". Give each folder's tool its own. */
  name?: string;
  /** What the folder holds, so that the model knows when to search it: "the staff handbook". */
  about?: string;
}

const optionsSchema = z.strictObject({
  folder: z.union([z.string().min(1), z.instanceof(URL).transform((url) => fileURLToPath(url))]),
  name: z.string().default("search_knowledge"),
  about: z.string().default("the knowledge base"),
});

/** `search_knowledge`: passages from a folder of documents, each with its file and lines. */
export function knowledgeTool(options: KnowledgeOptions): Tool {
  const { folder, name, about } = validate(optionsSchema, options, "INVALID_TOOL", "The argument of knowledgeTool");
  const root = resolve(folder);
  if (!statSync(root, { throwIfNoEntry: false })?.isDirectory()) {
    throw new EverloopError(
      "INVALID_TOOL",
      `${root} is not a folder. Give knowledgeTool the folder that holds the documents.`,
    );
  }
  const index = new FolderIndex(root);
  return defineTool({
    name,
    description: `Search ${about} by keywords. Cite the source of each passage that you use.`,
    input: z.object({ query: z.string().trim().min(1).max(1000), limit: z.int().min(1).max(20).default(5) }),
    async run({ query, limit }) {
      const { passages, skipped } = await index.search(query, limit);
      return {
        passages: passages.map(({ file, firstLine, lastLine, heading, text }) => ({
          source: `${file}:${firstLine}${lastLine > firstLine ? `-${lastLine}` : ""}`,
          heading,
          text,
        })),
        ...(passages.length === 0 && {
          hint: "No passage has any of these words. Try other words for the same thing.",
        }),
        ...(skipped.length > 0 && { notSearched: skipped.slice(0, 10) }),
      };
    },
  });
}
