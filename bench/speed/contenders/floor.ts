import { fileURLToPath } from "node:url";
import { activityInfo } from "@temporalio/activity";
import { Client, Connection } from "@temporalio/client";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { type Start, WORKER_TUNING } from "../child/contender.ts";
import { MODEL_CALLS, TOOL_CALLS } from "../work.ts";

/** Like Everloop's, a turn begins with a signal-with-start and is over inside its last activity. */
export const start: Start = async ({ name: taskQueue, temporalAddress: address, variant }, probes) => {
  const isLocal = Array.from({ length: MODEL_CALLS + TOOL_CALLS }, (_, step) =>
    Boolean(step % 2 ? variant.localTools : variant.localModel),
  );
  const onActivity = new Map<string | undefined, () => void>();
  Runtime.install({ logger: new DefaultLogger("ERROR") });
  const worker = await Worker.create({
    connection: await NativeConnection.connect({ address }),
    taskQueue,
    workflowsPath: fileURLToPath(new URL("floor-workflow.ts", import.meta.url)),
    activities: { empty: async () => onActivity.get(activityInfo().workflowExecution?.workflowId)?.() },
    ...(!variant.stock && WORKER_TUNING),
  });
  void worker.run();
  const client = new Client({ connection: await Connection.connect({ address }) });
  return {
    async send(session) {
      const workflowId = `session/${session}`;
      const { promise: ended, resolve } = Promise.withResolvers<void>();
      let left = isLocal.length;
      onActivity.set(workflowId, () => {
        probes.activityRan(session);
        if (--left === 0) resolve();
      });
      await client.workflow.signalWithStart("floor", { workflowId, taskQueue, args: [isLocal], signal: "message" });
      await ended;
      return "";
    },
  };
};
