import { z } from "zod";
import { defineTool, type Tool, ToolError } from "../../assistant/index.js";
import { fileNotFound } from "../../conversation/workspace/changes.js";
import { pageShape, showFile } from "../show-file.js";
import { searchFiles } from "./search-files.js";

const FILES_AT_ONCE = 200;

const path = z.string().describe('Such as "notes/plan.md".');

const writeFile = defineTool({
  name: "write_file",
  description:
    "Create or replace a text file in your workspace, or add to its end. Files last for the whole conversation, and the user and your helpers can open them, so keep notes and results there.",
  sideEffects: false,
  input: z.object({ path, content: z.string(), append: z.boolean().default(false) }),
  async run({ path, content, append }, { files }) {
    await (append ? files.append(path, content) : files.write(path, content));
    return `${append ? "Added" : "Wrote"} ${Buffer.byteLength(content)} bytes to ${path}.`;
  },
});

const editFile = defineTool({
  name: "edit_file",
  description: "Replace some text in a file of your workspace.",
  sideEffects: false,
  input: z.object({
    path,
    oldText: z.string().min(1).describe("Exactly as it is in the file, and long enough to be there only once."),
    newText: z.string(),
    all: z.boolean().default(false).describe("Replace it wherever it is."),
  }),
  async run({ path, ...edit }, { files }) {
    await files.edit(path, edit);
    return `Edited ${path}.`;
  },
});

const readFile = defineTool({
  name: "read_file",
  description: "Read a text file, a PDF or an image in your workspace. A long file comes in pages.",
  sideEffects: false,
  input: z.object({ path, ...pageShape }),
  run: async ({ path, ...page }, { files }) => showFile(path, await files.read(path), page),
});

const listFiles = defineTool({
  name: "list_files",
  description:
    "List the files in your workspace. Those that came with messages are in attachments/, and are read-only.",
  sideEffects: false,
  input: z.object({
    path: z.string().default("").describe("A folder. Default: all."),
    offset: z.int().min(0).default(0).describe("How many files to skip."),
  }),
  async run({ path, offset }, { files }) {
    const all = await files.list(path);
    const end = offset + FILES_AT_ONCE;
    const lines = all.slice(offset, end).map((file) => `${file.path} (${file.size} bytes)`);
    if (all.length > end) lines.push(`[There are ${all.length} files. Go on with offset ${end}.]`);
    return lines.join("\n") || "No files.";
  },
});

const deleteFile = defineTool({
  name: "delete_file",
  description: "Delete a file from your workspace.",
  sideEffects: false,
  input: z.object({ path }),
  async run({ path }, { files }) {
    if (!(await files.info(path))) throw new ToolError(fileNotFound(path).message);
    await files.delete(path);
    return `Deleted ${path}.`;
  },
});

/**
 * `write_file`, `edit_file`, `read_file`, `list_files`, `search_files` and `delete_file`, on the session's workspace in
 * the database. Each change happens exactly once.
 * @example
 * const writer = createAssistant({ name: "writer", model: "gpt-6-luna", tools: workspaceTools });
 */
export const workspaceTools: Tool[] = [writeFile, editFile, readFile, listFiles, searchFiles, deleteFile];
