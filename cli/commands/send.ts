import { pathToFileURL } from "node:url";
import type { Turn } from "../../client/index.js";
import { refuseIfTooLarge } from "../../conversation/validate.js";
import type { Mode } from "../../protocol/state.js";
import { type NewSessionOptions, openSession, withClient } from "../connection.js";
import { EXIT } from "../exit-codes.js";
import { print, printJson } from "../terminal.js";
import { readText } from "../text-input.js";
import { TurnView } from "../turn-view.js";

interface SendOptions extends NewSessionOptions {
  id?: string;
  image?: string;
  file?: string[];
  mode: Mode;
  wait: boolean;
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

export async function send(sessionId: string, given: string, options: SendOptions): Promise<void> {
  const { id, mode, image, file = [], json = false } = options;
  const files = file.map((source) => ({ data: /^(https?|data):/i.test(source) ? source : pathToFileURL(source) }));
  const text = given === "-" ? await readMessage() : given;
  await withClient(options, async (client) => {
    const session = await openSession(client, sessionId, options);
    const turn = await session.send({ text, imageUrl: image, files }, { id, mode });
    if (!options.wait) return json ? printJson({ id: turn.id }) : print(turn.id);

    await watch(turn, json);
    const result = await turn.result();
    if (json) printJson(result);
    if (result.outcome !== "completed") process.exitCode = EXIT.incomplete;
  });
}
