import { callsOf, imagesOf, type Message, textOf } from "../../conversation/message.js";
import type { Usage } from "../../protocol/usage.js";
import { withClient, withSession } from "../connection.js";
import type { GlobalOptions } from "../options.js";
import { note, print, printJson, printTable } from "../terminal.js";

interface ListOptions extends GlobalOptions {
  user?: string;
  limit: number;
  after?: string;
}

export function list({ user: userId, limit, after, ...options }: ListOptions): Promise<void> {
  return withClient(options, async (client) => {
    const sessions = await client.listSessions({ userId, limit, after });
    if (options.json) return printJson(sessions);
    if (sessions.length === 0) return note("No sessions.");
    printTable([
      ["SESSION", "ASSISTANT", "USER", "STATUS", "UPDATED"],
      ...sessions.map((row) => [row.id, row.assistant, row.userId, row.status, row.updatedAt]),
    ]);
    if (sessions.length === limit) note("There may be more. Pass the last session as --after.");
  });
}

function describeUsage({ promptTokens, completionTokens, totalTokens, cost }: Usage): string {
  const tokens = `${totalTokens} (${promptTokens} in, ${completionTokens} out)`;
  return cost === undefined ? tokens : `${tokens}, costing ${cost.toFixed(4)}`;
}

export function state(id: string, options: GlobalOptions): Promise<void> {
  return withSession(id, options, async (session) => {
    const now = await session.state();
    if (options.json) return printJson(now);
    const { turn, lastTurn } = now;
    const rows = [["Status", now.stale ? `${now.status} (from the database: no worker answered)` : now.status]];
    if (turn) rows.push(["Turn", `${turn.id}, step ${turn.step}`]);
    if (turn?.retry) rows.push(["Retrying", `at ${turn.retry.retryAt}: ${turn.retry.error.message}`]);
    for (const { id, tool, input } of now.pendingApprovals)
      rows.push(["Approval", `${id}: ${tool} ${JSON.stringify(input)}`]);
    rows.push(["Queued", `${now.queued}`], ["Tokens", describeUsage(now.usage)]);
    if (lastTurn) rows.push(["Last turn", `${lastTurn.outcome}: ${lastTurn.error?.message ?? lastTurn.response}`]);
    printTable(rows);
  });
}

function linesOf(message: Message): string[] {
  return [
    textOf(message.content),
    ...imagesOf(message.content).map(({ image_url: { url } }) =>
      url.startsWith("data:") ? "[image]" : `[image ${url}]`,
    ),
    ...callsOf(message).map((call) => `→ ${call.function.name} ${call.function.arguments}`),
  ].filter(Boolean);
}

export function history(id: string, options: GlobalOptions): Promise<void> {
  return withSession(id, options, async (session) => {
    const messages = await session.getHistory();
    if (options.json) return printJson(messages);
    if (messages.length === 0) note("No messages.");
    for (const message of messages) {
      print(`${message.role}:`, "bold");
      // Indented, so that no text can pass for another speaker's.
      print(linesOf(message).join("\n").replace(/^/gm, "  "));
    }
  });
}
