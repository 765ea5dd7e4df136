// An Everloop client with no worker, in a process of its own.
import { type Client, connect } from "everloop/client";
import { ASSISTANT, connectOptions } from "../contenders/everloop-settings.ts";
import { GREETING, now, streamRequest } from "../work.ts";
import type { Setting } from "./contender.ts";
import { serve } from "./serve.ts";

let client: Client;

const methods = {
  async connect(setting: Setting): Promise<void> {
    client = await connect(connectOptions(setting));
  },
  async greet(id: string): Promise<void> {
    const { response } = await (await client.startSession(ASSISTANT, id)).processMessage(GREETING);
    if (response !== GREETING) throw new Error(`${id} was answered "${response}"`);
  },
  /** Resolves when the turn has ended, however often its reply began again. */
  async ask(id: string, tokens: number): Promise<void> {
    const { outcome } = await (await client.startSession(ASSISTANT, id)).processMessage(streamRequest(tokens, 1));
    if (outcome !== "completed") throw new Error(`${id} ended as ${outcome}`);
  },
  /** Resolves to each token's lag in milliseconds. */
  async stream(id: string, tokens: number, together: number): Promise<number[]> {
    const session = await client.startSession(ASSISTANT, id);
    const lags: number[] = [];
    let [streamed, unread] = ["", ""];
    const onText = (text: string): void => {
      const times = (unread + text).split(";");
      unread = times.pop() as string;
      streamed += text;
      for (const time of times) lags.push(now() - Number(time));
    };
    const { response } = await session.processMessage(streamRequest(tokens, together), { onText });
    if (streamed !== response || lags.length !== tokens)
      throw new Error(`${id} read ${lags.length} of ${tokens} tokens`);
    return lags;
  },
};
export type ReaderMethods = typeof methods;
serve(methods);
