import { DBOS } from "@dbos-inc/dbos-sdk";
import type { Start } from "../speed/child/contender.ts";
import { type Message, plainLoop } from "../speed/contenders/plain-loop.ts";

/** A workflow for each turn, and a step for each call. Earlier turns stay in memory, which spares DBOS their loading. */
export const start: Start = async ({ name, modelUrl, postgresUrl }, probes) => {
  const runTurn = plainLoop(modelUrl, probes, (step, work) => DBOS.runStep(work, { name: step }));
  const histories = new Map<string, Message[]>();
  const turn = DBOS.registerWorkflow((session: string, text: string) => runTurn(histories.get(session) ?? [], text), {
    name: "turn",
  });
  DBOS.setConfig({ name, systemDatabaseUrl: postgresUrl, enableOTLP: false, logLevel: "error" });
  await DBOS.launch();
  return {
    async send(session, text) {
      const added = await turn(session, text);
      histories.set(session, [...(histories.get(session) ?? []), ...added]);
      return String(added.at(-1)?.content);
    },
  };
};
