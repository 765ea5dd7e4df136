import type { FeedbackInput, TurnInfo } from "../../client/index.js";
import { textOf } from "../../conversation/message.js";
import { preview } from "../../conversation/text.js";
import { withSession } from "../connection.js";
import { EXIT } from "../exit-codes.js";
import type { GlobalOptions } from "../options.js";
import { print, printJson, printTable } from "../terminal.js";
import { type MessageOptions, type ReplyOptions, showTurn, toMessage } from "./send.js";

const CELL_LENGTH = 60;

function stateOf({ takenBack, outcome, status }: TurnInfo): string {
  return takenBack ? "taken back" : (outcome ?? status);
}

export function turns(sessionId: string, options: GlobalOptions & { limit: number }): Promise<void> {
  return withSession(sessionId, options, async (session) => {
    const page = await session.turns({ limit: options.limit });
    if (options.json) return printJson(page);
    const rows = page.map((turn) => [turn.id, stateOf(turn), preview(textOf(turn.message), CELL_LENGTH)]);
    printTable([["TURN", "STATE", "MESSAGE"], ...rows]);
  });
}

export function rewind(sessionId: string, turnId: string, options: GlobalOptions & { dryRun?: true }): Promise<void> {
  return withSession(sessionId, options, async (session) => {
    const result = await (options.dryRun ? session.previewRewind(turnId) : session.rewind(turnId));
    const rows = result.acted.map((call) => {
      const fate =
        "undoable" in call
          ? call.undoable
            ? "would be undone"
            : "would stand"
          : call.compensated
            ? "undone"
            : "stands";
      const error = "error" in call ? `: ${call.error}` : "";
      if (error) process.exitCode = EXIT.incomplete;
      return [call.tool, preview(JSON.stringify(call.input), CELL_LENGTH), fate + error];
    });
    if (options.json) return printJson(result);
    print(
      "turnIds" in result
        ? `This would take back ${result.turnIds.join(", ")}.`
        : `Took back ${turnId} and all later turns.`,
    );
    if (rows.length > 0) printTable([["TOOL", "INPUT", "EFFECT"], ...rows]);
  });
}

export async function edit(sessionId: string, turnId: string, given: string, options: MessageOptions): Promise<void> {
  const message = await toMessage(given, options);
  await withSession(sessionId, options, async (session) =>
    showTurn(await session.edit(turnId, message, { id: options.id }), options),
  );
}

export function regenerate(sessionId: string, turnId: string, options: ReplyOptions): Promise<void> {
  return withSession(sessionId, options, async (session) =>
    showTurn(await session.turn(turnId).regenerate({ id: options.id }), options),
  );
}

export function request(sessionId: string, turnId: string, options: GlobalOptions & { step: number }): Promise<void> {
  return withSession(sessionId, options, async (session) =>
    printJson(await session.turn(turnId).request(options.step)),
  );
}

export function feedback(sessionId: string, turnId: string, options: GlobalOptions & FeedbackInput): Promise<void> {
  const { score, comment, by } = options;
  return withSession(sessionId, options, (session) => session.turn(turnId).feedback({ score, comment, by }));
}
