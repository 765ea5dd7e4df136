import { once } from "node:events";
import type { Session, SessionDetails, SessionStatus } from "../../client/index.js";
import { type Attachment, attachmentsOf, callsOf, type Message, textOf, urlOf } from "../../conversation/message.js";
import { jsonText, validate } from "../../conversation/validate.js";
import { hasCode } from "../../protocol/errors.js";
import type { Usage } from "../../protocol/usage.js";
import { withClient, withSession } from "../connection.js";
import type { GlobalOptions } from "../options.js";
import { note, print, printJson, printJsonList, printTable } from "../terminal.js";

interface ListOptions extends GlobalOptions {
  user?: string;
  tenant?: string;
  status?: SessionStatus;
  search?: string;
  metadata?: string;
  recent?: boolean;
  limit: number;
  after?: string;
}

function metadataOf(text: string | undefined): SessionDetails["metadata"] {
  return validate(jsonText.optional(), text, "INVALID_ARGUMENT", "--metadata") as SessionDetails["metadata"];
}

export function update(
  id: string,
  { title, metadata, ...options }: GlobalOptions & { title?: string; metadata?: string; ttl?: string },
): Promise<void> {
  const ttl = (options.ttl === "default" ? null : options.ttl) as SessionDetails["ttl"];
  return withSession(id, options, (session) => session.update({ title, ttl, metadata: metadataOf(metadata) }));
}

export function list({
  user: userId,
  tenant: tenantId,
  status,
  search,
  recent,
  limit,
  ...options
}: ListOptions): Promise<void> {
  return withClient(options, async (client) => {
    const after = recent && options.after ? await (await client.getSession(options.after)).info() : options.after;
    const filter = { userId, tenantId, status, search, metadata: metadataOf(options.metadata) };
    const sessions = await client.listSessions({ ...filter, order: recent ? "recent" : "id", limit, after });
    if (options.json) return printJson(sessions);
    if (sessions.length === 0) return note("No sessions.");
    const hasTitles = sessions.some(({ title }) => title);
    printTable([
      ["SESSION", "ASSISTANT", "USER", "STATUS", "UPDATED", hasTitles ? "TITLE" : ""],
      ...sessions.map((row) => [row.id, row.assistant, row.userId, row.status, row.updatedAt, row.title ?? ""]),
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
    if (now.paused) rows.push(["Paused", "a person answers"]);
    if (turn) rows.push(["Turn", `${turn.id}, step ${turn.step}`]);
    if (turn?.retry) rows.push(["Retrying", `at ${turn.retry.retryAt}: ${turn.retry.error.message}`]);
    for (const { id, tool, input } of now.pendingApprovals)
      rows.push(["Approval", `${id}: ${tool} ${JSON.stringify(input)}`]);
    for (const { id, tool, input } of now.pendingCalls) rows.push(["Call", `${id}: ${tool} ${JSON.stringify(input)}`]);
    rows.push(["Queued", `${now.queued}`], ["Tokens", describeUsage(now.usage)]);
    if (lastTurn) rows.push(["Last turn", `${lastTurn.outcome}: ${lastTurn.error?.message ?? lastTurn.response}`]);
    printTable(rows);
  });
}

function describeAttachment(part: Attachment): string {
  const name = part.type === "file" ? `file ${part.file.filename}` : "image";
  return /^data:/i.test(urlOf(part)) ? `[${name}]` : `[${name} ${urlOf(part)}]`;
}

function linesOf(message: Message): string[] {
  return [
    textOf(message.content),
    ...attachmentsOf(message.content).map(describeAttachment),
    ...callsOf(message).map((call) => `→ ${call.function.name} ${call.function.arguments}`),
  ].filter(Boolean);
}

/** A history that is too large to read at once comes a page at a time, as fast as the output is taken. */
async function* messagesOf(session: Session): AsyncGenerator<Message> {
  const whole = await session.getHistory().catch((error) => {
    if (!hasCode(error, "TOO_LARGE")) throw error;
  });
  if (whole) return yield* whole;
  for (let after: number | undefined = -(2 ** 31); after !== undefined; ) {
    const page = await session.historyPage({ after });
    yield* page.map(({ message }) => message);
    after = page.at(-1)?.position;
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
  }
}

export function history(id: string, options: GlobalOptions): Promise<void> {
  return withSession(id, options, async (session) => {
    if (options.json) return printJsonList(messagesOf(session));
    let count = 0;
    for await (const message of messagesOf(session)) {
      count++;
      print(`${message.role}:`, "bold");
      // Indented, so that no text can pass for another speaker's.
      print(linesOf(message).join("\n").replace(/^/gm, "  "));
    }
    if (count === 0) note("No messages.");
  });
}
