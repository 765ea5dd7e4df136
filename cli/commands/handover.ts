import type { ActorOptions } from "../../client/index.js";
import { withSession } from "../connection.js";
import type { GlobalOptions } from "../options.js";
import { print } from "../terminal.js";

type Options = GlobalOptions & ActorOptions;

export function handOff(sessionId: string, assistant: string, options: GlobalOptions): Promise<void> {
  return withSession(sessionId, options, async (session) => {
    await session.handOff(assistant);
    print(`${assistant} answers from the next step on.`);
  });
}

export function pause(sessionId: string, options: Options): Promise<void> {
  return withSession(sessionId, options, async (session) => {
    await session.pause({ by: options.by });
    print('Paused. Answer with "everloop reply", and hand back with "everloop resume".');
  });
}

export function reply(sessionId: string, words: string[], options: Options): Promise<void> {
  return withSession(sessionId, options, (session) => session.reply(words.join(" "), { by: options.by }));
}

export function resume(sessionId: string, options: Options): Promise<void> {
  return withSession(sessionId, options, async (session) => {
    await session.resume({ by: options.by });
    print(`${session.assistant} answers again.`);
  });
}
