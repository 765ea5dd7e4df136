import { randomBytes } from "node:crypto";
import { type Client, connect } from "../../client/index.js";
import { exitOnInterrupt, type NewSessionOptions, openSession } from "../connection.js";
import { converse } from "../conversation.js";
import { settingsFrom } from "../options.js";

interface ChatOptions extends NewSessionOptions {
  app?: string;
}

async function open(options: ChatOptions): Promise<Client> {
  if (options.app === undefined) return connect(settingsFrom(options));
  return (await import("./run.js")).startApp(options.app, options);
}

export async function chat(id: string | undefined, options: ChatOptions): Promise<void> {
  const releaseSignals = exitOnInterrupt();
  await using client = await open(options);
  const session = await openSession(client, id ?? `chat-${randomBytes(3).toString("hex")}`, options);
  releaseSignals();
  await converse(session);
  exitOnInterrupt();
}
