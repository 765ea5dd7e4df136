import { existsSync, statSync } from "node:fs";
import { open, writeFile } from "node:fs/promises";
import { SingleBar } from "cli-progress";
import type { Assistant } from "../../assistant/index.js";
import { type Client, connect, type Session } from "../../client/index.js";
import { preview } from "../../conversation/text.js";
import { EverloopError, hasCode, messageOf } from "../../protocol/errors.js";
import {
  type ReplayCheck,
  type ReplayOptions,
  type ReplayResult,
  type ReplaySource,
  replay as replayTurns,
} from "../../testing/index.js";
import { exitOnInterrupt } from "../connection.js";
import { EXIT } from "../exit-codes.js";
import { importModule, loadApp } from "../internals.js";
import { type GlobalOptions, settingsFrom } from "../options.js";
import { describeUsage, labelOf, notesOn, summarize, toPage } from "../replay-report.js";
import { note, oneLine, print, printJson } from "../terminal.js";

type Shared = "assistant" | "since" | "until" | "limit" | "compare" | "allowChanges" | "concurrency";

interface Options extends GlobalOptions, Pick<ReplayOptions, Shared> {
  app: string;
  with?: string;
  feedback?: true;
  minScore?: number;
  maxScore?: number;
  turn?: string[];
  judge?: string;
  checks?: string;
  report?: string;
}

const LINE_LENGTH = 400;

async function loadChecks(path: string): Promise<Record<string, ReplayCheck>> {
  const exported = await importModule(path).catch((cause: unknown) => {
    throw new EverloopError("INVALID_ARGUMENT", `The checks in ${path} failed to load: ${messageOf(cause)}.`, {
      cause,
    });
  });
  const all = Object.entries({ ...exported, ...(exported.default as object) });
  const checks = all.filter((entry): entry is [string, ReplayCheck] => typeof entry[1] === "function");
  if (checks.length > 0) return Object.fromEntries(checks);
  const remedy = "Export one function for each, such as: export const brief = (turn) => turn.response.length < 500";
  throw new EverloopError("INVALID_ARGUMENT", `${path} has no checks. ${remedy}.`);
}

function pick(assistants: Assistant[], name: string): Assistant {
  const found = assistants.find(({ names }) => names.includes(name));
  if (found) return found;
  const known = assistants.map((assistant) => assistant.name).join(", ");
  throw new EverloopError("INVALID_ARGUMENT", `The app has no assistant named "${name}". Use one of: ${known}.`);
}

async function allSessions(client: Client, since: Options["since"]): Promise<Session[]> {
  const sessions: Session[] = [];
  for (
    let page = await client.listSessions();
    page.length > 0;
    page = await client.listSessions({ after: page.at(-1) })
  ) {
    for (const { id, updatedAt } of page) {
      if (since && new Date(updatedAt) < new Date(since)) continue;
      const session = await findSession(client, id);
      if (session) sessions.push(session);
    }
  }
  return sessions;
}

function findSession(client: Client, id: string): Promise<Session | undefined> {
  return client.getSession(id).catch((error: unknown) => {
    if (hasCode(error, "SESSION_NOT_FOUND", "INVALID_SESSION_ID")) return undefined;
    throw error;
  });
}

function isFile(name: string): boolean {
  return name === "-" || (existsSync(name) && !statSync(name).isDirectory());
}

async function toSource(client: Client | undefined, name: string): Promise<ReplaySource> {
  const source = isFile(name) ? name : client && (await findSession(client, name));
  if (source) return source;
  const message = `"${name}" is neither a file nor a session. "everloop sessions" lists those.`;
  throw new EverloopError("SESSION_NOT_FOUND", message);
}

/** Before any model is paid for, and without emptying an earlier report. */
async function requireWritable(path: string): Promise<void> {
  try {
    await (await open(path, "a", 0o600)).close();
  } catch (cause) {
    throw new EverloopError("INVALID_ARGUMENT", `${path} cannot be written: ${messageOf(cause)}.`, { cause });
  }
}

function show(result: ReplayResult): void {
  for (const turn of result.turns.filter(({ same, failures }) => !same || failures.length > 0)) {
    const { divergence } = turn;
    print(`${turn.sessionId} ${turn.id}: ${labelOf(turn)}`, turn.failures.length > 0 ? "red" : "yellow");
    const lines = [
      `message  ${turn.message}`,
      ...(divergence ? [`before   ${divergence.before}`, `after    ${divergence.after}`] : []),
      ...notesOn(turn),
    ];
    for (const line of lines) print(`  ${preview(line.slice(0, 9) + oneLine(line.slice(9)), LINE_LENGTH)}`);
  }
  for (const line of summarize(result)) print(line);
  print(`Before: ${describeUsage(result.usage.before)}. After: ${describeUsage(result.usage.after)}.`);
}

function selectionOf({ assistant, since, until, limit, turn, feedback, minScore, maxScore }: Options): ReplayOptions {
  const isScored = minScore !== undefined || maxScore !== undefined;
  return { assistant, since, until, limit, turnIds: turn, feedback: isScored ? { minScore, maxScore } : feedback };
}

export async function replay(names: string[], options: Options): Promise<void> {
  exitOnInterrupt();
  const { assistants, rateLimits, hookTimeout, home, databaseUrl, migrate } = await loadApp(options.app);
  const answering = options.with === undefined ? assistants : pick(assistants, options.with);
  const checks = options.checks === undefined ? undefined : await loadChecks(options.checks);
  // Export files need no database, so that a CI job has none to set up.
  const needsDatabase = names.length === 0 || !names.every(isFile);
  await using client = needsDatabase
    ? await connect({ home, databaseUrl, migrate, embeddings: false, ...settingsFrom(options) })
    : undefined;
  const sources: ReplaySource[] = client && names.length === 0 ? await allSessions(client, options.since) : [];
  for (const name of new Set(names)) sources.push(await toSource(client, name));
  if (options.report !== undefined) await requireWritable(options.report);

  const format = "{bar} {value}/{total} turns, {eta_formatted} left";
  const bar = new SingleBar({ format, stream: process.stderr, clearOnComplete: true });
  const result = await replayTurns(sources, answering, {
    ...selectionOf(options),
    compare: options.compare,
    allowChanges: options.allowChanges,
    concurrency: options.concurrency,
    judge: assistants.find(({ name }) => name === options.judge) ?? options.judge,
    checks,
    rateLimits,
    hookTimeout,
    onProgress: ({ done, total }) => (done === 0 ? bar.start(total, 0) : bar.update(done)),
  }).finally(() => bar.stop());

  if (options.json) printJson(result);
  else show(result);
  if (options.report !== undefined) {
    await writeFile(options.report, toPage(result));
    note(`Wrote ${options.report}.`);
  }
  if (result.turns.length === 0)
    note("No turn was replayed. Check the selection, or name the assistant that answers with --with.", "red");
  if (!result.ok) process.exitCode = EXIT.failed;
}
