import { fileURLToPath } from "node:url";
import { createOpenAI } from "@ai-sdk/openai";
import { AiSdkPlugin } from "@temporalio/ai-sdk";
import { Client, Connection, WithStartWorkflowOperation } from "@temporalio/client";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { type Start, WORKER_TUNING } from "../speed/child/contender.ts";
import { MODEL, SYSTEM_MESSAGE, TOOL } from "../speed/work.ts";
import type { ChatOptions } from "./ai-sdk-workflow.ts";

export const start: Start = async ({ name: taskQueue, temporalAddress: address, modelUrl, variant }, probes) => {
  const openai = createOpenAI({ baseURL: modelUrl, apiKey: "none" });
  // The provider's default is the Responses API, and every other contender uses Chat Completions.
  const modelProvider = { ...openai, languageModel: openai.chat };
  Runtime.install({ logger: new DefaultLogger("ERROR") });
  const worker = await Worker.create({
    connection: await NativeConnection.connect({ address }),
    taskQueue,
    plugins: [new AiSdkPlugin({ modelProvider })],
    workflowsPath: fileURLToPath(new URL("ai-sdk-workflow.ts", import.meta.url)),
    activities: { lookup: async (key: string) => probes.lookup(key) },
    ...(!variant.stock && WORKER_TUNING),
  });
  void worker.run();
  const client = new Client({ connection: await Connection.connect({ address }) });
  const options: ChatOptions = { model: MODEL, system: SYSTEM_MESSAGE, tool: TOOL, rollsOver: !variant.stock };
  return {
    send(session, text) {
      const startWorkflowOperation = new WithStartWorkflowOperation("chat", {
        workflowId: `session/${session}`,
        workflowIdConflictPolicy: "USE_EXISTING",
        // A session that the server has ended must not begin again without its conversation.
        workflowIdReusePolicy: "REJECT_DUPLICATE",
        taskQueue,
        args: [options],
      });
      return client.workflow.executeUpdateWithStart("message", { args: [text], startWorkflowOperation });
    },
  };
};
