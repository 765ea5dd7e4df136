// Which tools a step has, and how it is told of them.
import type { Tool } from "../../assistant/define-tool.js";
import { hostedSpecOf } from "../../assistant/hosted-tool.js";
import { LIMITS } from "../../protocol/limits.js";
import type { TurnScope } from "../step/turn-scope.js";
import { backgroundTools } from "./background-tools.js";
import { readResultTool } from "./read-result.js";
import { searchPair } from "./tool-search.js";

export interface OfferedTools {
  /** Those in the request. */
  listed: Tool[];
  /** With tool search: the name of the tool that calls the others, and those others. */
  search?: { caller: string; hidden: Tool[] };
}

/** An assistant's own tool wins over a built-in one of the same name. */
function including(tools: Tool[], builtIn: Tool[]): Tool[] {
  return [...tools, ...builtIn.filter((one) => !tools.some(({ name }) => name === one.name))];
}

/** The provider must be told of its own tools, and the model of those that the system message speaks of. */
function behindSearch({ assistant: { toolSearch } }: TurnScope, tools: Tool[]): OfferedTools {
  const kept = typeof toolSearch === "object" ? toolSearch.keep : [];
  const isListed = (tool: Tool): boolean =>
    kept.includes(tool.name) || Boolean(tool.instructions || hostedSpecOf(tool));
  const hidden = tools.filter((tool) => !isListed(tool));
  const [search, call] = searchPair(tools, hidden);
  return { listed: [search, call, ...tools.filter(isListed)], search: { caller: call.name, hidden } };
}

async function usualTools(scope: TurnScope): Promise<Tool[]> {
  return including(await scope.tools(), (await scope.mayHaveBackgroundCalls()) ? backgroundTools(scope) : []);
}

/** `isClipped` is whether the model sees only a part of some message. Behind tool search, that changes nothing. */
export async function offerTools(scope: TurnScope, window: number, isClipped: boolean): Promise<OfferedTools> {
  const tools = await usualTools(scope);
  const withReader = (): Tool[] => including(tools, [readResultTool(scope, window)]);
  const listed = isClipped ? withReader() : tools;
  const searches = scope.assistant.toolSearch ?? listed.length > LIMITS.listedTools;
  return searches ? behindSearch(scope, withReader()) : { listed };
}

/** Whatever a step may have been offered, also under settings that have changed since. */
export async function findOfferedTool(scope: TurnScope, window: number, name: string): Promise<Tool | undefined> {
  const isNamed = (tool: Tool): boolean => tool.name === name;
  const own = (await scope.tools()).find(isNamed);
  if (own) return own;
  const tools = including(await usualTools(scope), [readResultTool(scope, window)]);
  return [...tools, ...backgroundTools(scope), ...behindSearch(scope, tools).listed].find(isNamed);
}
