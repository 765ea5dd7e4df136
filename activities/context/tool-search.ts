// In place of many tools, the model is sent two that never change: one finds the others, and one calls them.
import MiniSearch from "minisearch";
import { z } from "zod";
import { defineTool, type Tool, ToolError } from "../../assistant/define-tool.js";
import { toJsonSchema } from "../../conversation/schema/json-schema.js";
import { READ_RESULT } from "../../conversation/stub.js";
import { termsOf } from "../../memory/terms.js";

export const SEARCH_TOOLS = "search_tools";
export const CALL_TOOL = "call_tool";

const searchInput = z.object({
  query: z.string().max(1000).default("").describe("Keywords for what you want to do, or a tool's name."),
  limit: z.int().min(1).max(20).default(5),
});
const callInput = z.strictObject({
  name: z.string(),
  input: z.looseObject({}).optional().describe("Its arguments, as its input schema describes them."),
});
const [searchSchema, callSchema] = [toJsonSchema(searchInput), toJsonSchema(callInput)];

/** So that "getInvoice" and "get_invoice" are both found by "invoice". */
function termsOfCode(text: string): string[] {
  return termsOf(text.replace(/(?<=\p{Ll})(?=\p{Lu})/gu, " "));
}

/** The names, descriptions and choices in a schema, without its keywords. */
function wordsIn(schema: unknown): string[] {
  if (typeof schema !== "object" || schema === null) return [];
  return Object.entries(schema).flatMap(([key, value]) => {
    if (key === "description" && typeof value === "string") return [value];
    if (key === "enum" && Array.isArray(value)) return value.map(String);
    return [...(key === "properties" ? Object.keys(value ?? {}) : []), ...wordsIn(value)];
  });
}

/** By BM25, after any tool that the query names. */
function rankTools(tools: Tool[], query: string): Tool[] {
  const index = new MiniSearch({
    fields: ["name", "description", "input"],
    tokenize: termsOfCode,
    processTerm: (term) => term,
    searchOptions: {
      boost: { name: 3, input: 0.5 },
      prefix: (term) => term.length > 2,
    },
  });
  index.addAll(
    tools.map(({ name, description, jsonSchema }, id) => ({
      id,
      name,
      description,
      input: wordsIn(jsonSchema).join(" "),
    })),
  );
  const words = new Set(query.split(/[^\w-]+/));
  // A plain word, such as "search", is more likely a keyword than a name.
  const named = tools.filter(({ name }) => name === query.trim() || (/[_A-Z-]/.test(name) && words.has(name)));
  return [...new Set([...named, ...index.search(query).flatMap(({ id }) => tools[id] ?? [])])];
}

function namesOf(tools: Tool[]): string {
  return tools.map(({ name }) => name).join(", ");
}

/** The pair that finds and calls `hidden`. Their names give way to those of `all` the other tools. */
export function searchPair(all: Tool[], hidden: Tool[]): [search: Tool, call: Tool] {
  const free = (name: string): string => (all.some((tool) => tool.name === name) ? free(`${name}_`) : name);
  const [searchName, callName] = [free(SEARCH_TOOLS), free(CALL_TOOL)];
  const search = defineTool({
    name: searchName,
    description: `You have more tools than are listed here. Find them by keywords, and get their input schemas. Search before you say that you cannot do something. An empty query lists all names.`,
    sideEffects: false,
    input: searchInput,
    jsonSchema: searchSchema,
    run({ query, limit }) {
      if (query.trim() === "") return `The tools are: ${namesOf(hidden)}.`;
      const found = rankTools(hidden, query).slice(0, limit);
      if (found.length === 0) return "No tool matches. Try other words, or an empty query.";
      return { tools: found.map(({ name, description, jsonSchema }) => ({ name, description, input: jsonSchema })) };
    },
  });
  const call = defineTool({
    name: callName,
    description: `Call a tool that ${searchName} has found, or that a note names, such as ${READ_RESULT}.`,
    sideEffects: false,
    input: callInput,
    jsonSchema: callSchema,
    // A call of a tool that exists has become that tool's own call before it gets here.
    run({ name }): never {
      const similar = namesOf(rankTools(hidden, name.slice(0, 200)).slice(0, 5));
      throw new ToolError(`There is no tool named "${name}". ${similar && `Similar: ${similar}. `}Use ${searchName}.`);
    },
  });
  return [search, call];
}
