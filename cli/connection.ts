import { type Client, connect, type Session } from "../client/index.js";
import { EverloopError, hasCode } from "../protocol/errors.js";
import { EXIT } from "./exit-codes.js";
import { type GlobalOptions, settingsFrom } from "./options.js";
import { note } from "./terminal.js";

export interface NewSessionOptions extends GlobalOptions {
  assistant?: string;
  user?: string;
  tenant?: string;
}

/** Exits in a way that still lets go of the embedded Temporal, which a signal's default action would not. */
export function exitOnInterrupt(): () => void {
  const exit = (): never => process.exit(EXIT.interrupted);
  process.on("SIGINT", exit).on("SIGTERM", exit);
  return () => void process.off("SIGINT", exit).off("SIGTERM", exit);
}

/** Resolves at SIGTERM or Ctrl-C. Call it first, so that a signal during start-up also ends in a clean stop. */
export function untilStopped(): Promise<void> {
  return new Promise((resolve) => {
    const stop = (): void => {
      exitOnInterrupt();
      resolve();
    };
    process.once("SIGINT", stop).once("SIGTERM", stop);
  });
}

export async function withClient(options: GlobalOptions, work: (client: Client) => Promise<void>): Promise<void> {
  exitOnInterrupt();
  await using client = await connect(settingsFrom(options));
  await work(client);
}

export function withSession(
  id: string,
  options: GlobalOptions,
  work: (session: Session) => Promise<void>,
): Promise<void> {
  return withClient(options, async (client) => work(await client.getSession(id)));
}

export async function assistantsOnline(client: Client): Promise<string[]> {
  return [...new Set((await client.workers()).flatMap((worker) => Object.keys(worker.assistants)))];
}

/** Loads the session, or starts it with the named assistant or the only one there is. */
export async function openSession(client: Client, id: string, options: NewSessionOptions): Promise<Session> {
  const online = await assistantsOnline(client);
  const existing = await client.getSession(id).catch((error: unknown) => {
    if (!hasCode(error, "SESSION_NOT_FOUND")) throw error;
  });
  const assistant = options.assistant ?? existing?.assistant ?? (online.length === 1 ? online[0] : undefined);
  const choices = online.length > 0 ? `The workers have: ${online.join(", ")}.` : "No worker is running.";
  if (assistant === undefined) {
    throw new EverloopError(
      "INVALID_ARGUMENT",
      `The session "${id}" is new, so name its assistant with --assistant. ${choices}`,
    );
  }
  // A session keeps its assistant for good, so a typing mistake must not make one.
  if (!existing && online.length > 0 && !online.includes(assistant)) {
    throw new EverloopError("UNKNOWN_ASSISTANT", `No assistant is named "${assistant}". ${choices}`);
  }
  if (online.length === 0)
    note('No worker is running. Messages wait until "everloop dev" or "everloop worker" starts one.', "yellow");
  return client.startSession(assistant, id, { userId: options.user ?? existing?.userId, tenantId: options.tenant });
}
