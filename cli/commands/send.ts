import { pathToFileURL } from "node:url";
import type { MessageInput, Turn } from "../../client/index.js";
import { readText } from "../../conversation/text-input.js";
import { refuseIfTooLarge } from "../../conversation/validate.js";
import type { Mode } from "../../protocol/state.js";
import { type NewSessionOptions, openSession, withClient } from "../connection.js";
import { EXIT } from "../exit-codes.js";
import type { GlobalOptions } from "../options.js";
import { print, printJson } from "../terminal.js";
import { TurnView } from "../turn-view.js";

export interface ReplyOptions extends GlobalOptions {
  id?: string;
  wait: boolean;
}

export interface MessageOptions extends ReplyOptions {
  image?: string;
  file?: string[];
}

interface SendOptions extends NewSessionOptions, MessageOptions {
  mode: Mode;
}

async function readMessage(): Promise<string> {
  let message = "";
  let bytes = 0;
  for await (const text of readText("-")) {
    bytes += Buffer.byteLength(text);
    refuseIfTooLarge(bytes, "The message so far");
    message += text;
  }
  return message.replaceAll("\r\n", "\n").trimEnd();
}

async function watch(turn: Turn, json: boolean): Promise<void> {
  const view = new TurnView(Boolean(process.stdout.isTTY));
  for await (const event of turn.events()) {
    if (!json) view.show(event);
    if (event.type === "approval.requested") {
      view.note(
        `${event.approval.tool} waits for "everloop approve" or "everloop deny" (approval ${event.approval.id}).`,
      );
    }
  }
}

/** Prints the reply, or with `--no-wait` the turn's id. */
export async function showTurn(turn: Turn, { wait, json = false }: ReplyOptions): Promise<void> {
  if (!wait) return json ? printJson({ id: turn.id }) : print(turn.id);
  await watch(turn, json);
  const result = await turn.result();
  if (json) printJson(result);
  if (result.outcome !== "completed") process.exitCode = EXIT.incomplete;
}

export async function toMessage(given: string, { image, file = [] }: MessageOptions): Promise<MessageInput> {
  const files = file.map((source) => ({ data: /^(https?|data):/i.test(source) ? source : pathToFileURL(source) }));
  return { text: given === "-" ? await readMessage() : given, imageUrl: image, files };
}

export async function send(sessionId: string, given: string, options: SendOptions): Promise<void> {
  const message = await toMessage(given, options);
  await withClient(options, async (client) => {
    const session = await openSession(client, sessionId, options);
    await showTurn(await session.send(message, { id: options.id, mode: options.mode }), options);
  });
}
