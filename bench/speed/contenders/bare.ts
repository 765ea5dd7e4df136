import type { Start } from "../child/contender.ts";
import { type Message, plainLoop } from "./plain-loop.ts";

export const start: Start = async ({ modelUrl }, probes) => {
  const runTurn = plainLoop(modelUrl, probes, (_name, work) => work());
  const histories = new Map<string, Message[]>();
  return {
    async send(session, text) {
      const history = histories.get(session) ?? [];
      history.push(...(await runTurn(history, text)));
      histories.set(session, history);
      return String(history.at(-1)?.content);
    },
  };
};
