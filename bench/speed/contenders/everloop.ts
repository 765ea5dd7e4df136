import { createAssistant, defineTool, type Session, startEverloop } from "everloop";
import { z } from "zod";
import type { Start } from "../child/contender.ts";
import { MODEL, SYSTEM_MESSAGE, TOOL } from "../work.ts";
import { ASSISTANT, connectOptions } from "./everloop-settings.ts";

export const start: Start = async (setting, probes) => {
  const { localTools, memory = false, stepsPerActivity } = setting.variant;
  const lookup = defineTool({
    ...TOOL,
    input: z.object({ key: z.string() }),
    run: ({ key }) => probes.lookup(key),
    local: localTools,
  });
  const assistant = createAssistant({
    name: ASSISTANT,
    model: MODEL,
    provider: { baseURL: setting.modelUrl },
    systemMessage: SYSTEM_MESSAGE,
    contextTokens: setting.contextTokens,
    tools: [lookup],
    memory,
    stepsPerActivity,
  });
  const app = await startEverloop({ assistants: [assistant], ...connectOptions(setting) });
  const sessions = new Map<string, Session>();
  return {
    async send(id, text) {
      const session = sessions.get(id) ?? (await app.startSession(ASSISTANT, id));
      sessions.set(id, session);
      return (await session.processMessage(text)).response;
    },
    close: () => app.close(),
  };
};
