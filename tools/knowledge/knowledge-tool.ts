import { statSync } from "node:fs";
import { extname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { defineTool, type Tool } from "../../assistant/index.js";
import { validate } from "../../conversation/validate.js";
import { EverloopError } from "../../protocol/errors.js";
import { FolderIndex, type Skipped } from "./folder-index.js";

export interface KnowledgeOptions {
  /** Its PDF, HTML, CSV, Markdown and text files are searched, in subfolders too. */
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

const FILES_NAMED = 20;

/** A folder may hold thousands of images, so past the first few they are counted by their endings. */
function describeSkipped(skipped: Skipped[]): string[] {
  const named = skipped.slice(0, FILES_NAMED).map(({ file, reason }) => `${file}: ${reason}`);
  const counts = new Map<string, number>();
  for (const { file } of skipped.slice(FILES_NAMED)) {
    const ending = extname(file).toLowerCase() || "other";
    counts.set(ending, (counts.get(ending) ?? 0) + 1);
  }
  const rest = [...counts].map(([ending, count]) => `${count} ${ending}`).join(", ");
  return rest ? [...named, `More files: ${rest}`] : named;
}

/**
 * `search_knowledge`: passages from a folder of documents, each with its file and its place there.
 * @example
 * assistant.addTool(knowledgeTool({ folder: "./handbook" }));
 */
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
    sideEffects: false,
    description: `Search ${about} by keywords. Cite the source of each passage that you use.`,
    input: z.object({ query: z.string().trim().min(1).max(1000), limit: z.int().min(1).max(20).default(5) }),
    async run({ query, limit }) {
      const { passages, skipped } = await index.search(query, limit);
      return {
        passages: passages.map(({ source, heading, text }) => ({ source, heading, text })),
        ...(passages.length === 0 && {
          hint: "No passage has any of these words. Try other words for the same thing.",
        }),
        ...(skipped.length > 0 && { notSearched: describeSkipped(skipped) }),
      };
    },
  });
}
