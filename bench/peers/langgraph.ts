import { join } from "node:path";
import { SystemMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { END, MessagesDeltaValue, MessagesValue, START, StateGraph, StateSchema } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { ChatOpenAI } from "@langchain/openai";
import { z } from "zod";
import type { Start } from "../speed/child/contender.ts";
import { MODEL, SYSTEM_MESSAGE, TOOL } from "../speed/work.ts";

export const start: Start = async ({ folder, modelUrl, variant }, probes) => {
  const tools = [tool(({ key }) => probes.lookup(key), { ...TOOL, schema: z.object({ key: z.string() }) })];
  const model = new ChatOpenAI({ model: MODEL, apiKey: "none", configuration: { baseURL: modelUrl } }).bindTools(tools);
  const graph = new StateGraph(new StateSchema({ messages: variant.deltaChannel ? MessagesDeltaValue : MessagesValue }))
    .addNode("model", async ({ messages }) => ({
      messages: [await model.invoke([new SystemMessage(SYSTEM_MESSAGE), ...messages])],
    }))
    .addNode("tools", new ToolNode(tools))
    .addEdge(START, "model")
    .addConditionalEdges("model", toolsCondition, ["tools", END])
    .addEdge("tools", "model")
    .compile({ checkpointer: SqliteSaver.fromConnString(join(folder, "data.db")) });
  return {
    async send(session, content) {
      const thread = { configurable: { thread_id: session } };
      const { messages } = await graph.invoke({ messages: [{ role: "user", content }] }, thread);
      return String(messages.at(-1)?.content);
    },
  };
};
