import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Assistant } from "../../assistant/index.js";
import { textOf } from "../../conversation/message.js";
import { addUsage } from "../../conversation/usage.js";
import { validate } from "../../conversation/validate.js";
import type { TurnKey } from "../../protocol/decisions.js";
import { hasCode, messageOf } from "../../protocol/errors.js";
import { NO_USAGE, type Usage } from "../../protocol/usage.js";
import { openDatabase, RateLimiter } from "../internals.js";
import { areSameReplies, describeAnswer, findDivergence } from "./compare.js";
import { askJudge, judgeOf } from "./judge.js";
import { assistantsSchema, optionsSchema, type Settings } from "./options.js";
import { Playback } from "./playback.js";
import { type Played, type Recording, readPlayed, readRecording } from "./recording.js";
import { Scratch } from "./scratch.js";
import { listSources, type SelectedTurn, Sources, selectTurns } from "./sources.js";
import type { ComparedTurn, ReplayedTurn, ReplayOptions, ReplayResult, ReplaySource, SkippedTurn } from "./types.js";

type Job = Settings & { judge: Assistant | undefined };

/** It holds copies of conversations, so it goes even if the process is told to exit. */
function temporaryFolder(): Disposable & { path: string } {
  const path = mkdtempSync(join(tmpdir(), "everloop-replay-"));
  const remove = (): void => {
    process.off("exit", remove);
    rmSync(path, { recursive: true, force: true, maxRetries: 3 });
  };
  process.on("exit", remove);
  return { path, [Symbol.dispose]: remove };
}

async function findFailures(turn: ComparedTurn, { checks, allowChanges }: Job): Promise<string[]> {
  const { divergence, verdict, error } = turn;
  const failures: string[] = [];
  const isAllowed = allowChanges || (divergence?.kind === "reply" && verdict?.rating === "better");
  if (error) failures.push(`It fails with ${error.code}: ${error.message}`);
  else if (divergence && !isAllowed)
    failures.push(`At step ${divergence.step}, the stored turn ${divergence.before}. The replay ${divergence.after}.`);
  if (verdict?.rating === "worse") failures.push(`The judge finds the reply worse: ${verdict.reason}`);
  for (const [name, check] of Object.entries(checks)) {
    try {
      if ((await check(turn)) === false) failures.push(`The check "${name}" failed.`);
    } catch (thrown) {
      failures.push(`The check "${name}" failed: ${messageOf(thrown)}`);
    }
  }
  return failures;
}

async function setUp(scratch: Scratch, { source, id }: SelectedTurn): Promise<[Recording, TurnKey] | string> {
  try {
    const recording = await source.link.read((scope, session) => readRecording(scope, session, id));
    return typeof recording === "string" ? recording : [recording, await scratch.goBackTo(source, id)];
  } catch (error) {
    if (!hasCode(error, "SESSION_ERASED", "SESSION_CONFLICT", "TURN_NOT_FOUND")) throw error;
    return "its session was edited or erased during the replay";
  }
}

async function replayTurn(scratch: Scratch, selected: SelectedTurn, job: Job): Promise<ReplayedTurn | SkippedTurn> {
  const place = { sessionId: selected.source.id, id: selected.id };
  const ready = await setUp(scratch, selected);
  if (typeof ready === "string") return { ...place, reason: ready };
  const [recording, key] = ready;
  const playback = new Playback(scratch, key, recording, selected.source.assistants, job.answer);
  await playback.play();
  const played = (await scratch.read(key, (scope) => readPlayed(scope, key.turnId))) as Played;

  const [before, after] = [describeAnswer(recording, recording, playback), describeAnswer(played, recording, playback)];
  const message = textOf(recording.content);
  const isSameText = areSameReplies(before.response, after.response, recording.turn.structured);
  const judged =
    job.judge && !isSameText && !after.error && (await askJudge(scratch, job.judge, { message, before, after }));
  const verdict = typeof judged === "object" ? judged : undefined;
  const repliesAgree = isSameText || job.compare === "calls" || verdict?.rating === "same";
  const divergence = findDivergence(before, after, played.modelCalls.at(-1)?.step ?? 0, repliesAgree);
  const isUntold = playback.wantsMemories && recording.recalled === undefined && recording.modelCalls.length > 0;
  const turn: ComparedTurn = {
    ...place,
    message,
    ...(recording.turn.feedback && { feedback: recording.turn.feedback }),
    same: !divergence,
    divergence,
    ...after,
    before,
    ...(verdict && { verdict }),
    ...(isUntold && { withoutMemories: true }),
  };
  const failures = await findFailures(turn, job);
  if (typeof judged === "string") failures.push(`The judge gave no verdict. ${judged}`);
  return { ...turn, failures };
}

/** Each of `concurrency` lanes has a database, and takes the last turn that is left. Resolves to what they spent. */
async function replayAll(
  turns: SelectedTurn[],
  folder: string,
  job: Job,
): Promise<[(ReplayedTurn | SkippedTurn)[], Usage]> {
  const limiter = new RateLimiter(job.rateLimits);
  const failed = new AbortController();
  const signal = AbortSignal.any([failed.signal, ...(job.signal ? [job.signal] : [])]);
  const left = [...turns.entries()];
  const results: (ReplayedTurn | SkippedTurn)[] = [];
  let [done, spent] = [0, NO_USAGE];
  const runLane = async (lane: number): Promise<void> => {
    const scratch = new Scratch(await openDatabase(join(folder, `${lane}.db`)), limiter, job, signal);
    try {
      for (let next = left.pop(); next && !signal.aborted; next = left.pop()) {
        results[next[0]] = await replayTurn(scratch, next[1], job);
        job.onProgress?.({ done: ++done, total: turns.length });
      }
      spent = addUsage(spent, scratch.spent);
    } finally {
      await scratch.db.close();
    }
  };
  job.onProgress?.({ done, total: turns.length });
  const lanes = Array.from({ length: Math.min(job.concurrency, turns.length) }, (_none, lane) => lane);
  await Promise.all(lanes.map((lane) => runLane(lane).catch((error: unknown) => failed.abort(error))));
  signal.throwIfAborted();
  return [results, spent];
}

function latest(turns: SelectedTurn[], limit: number | undefined): SelectedTurn[] {
  if (limit === undefined) return turns;
  const kept = new Set(turns.toSorted((a, b) => a.createdAt.getTime() - b.createdAt.getTime()).slice(-limit));
  return turns.filter((turn) => kept.has(turn));
}

/**
 * Runs stored turns again on a changed assistant, each from the state that its session had before it. No tool runs:
 * a call gets the result that is recorded for its name and arguments. Nothing is written to the session's database.
 * @example
 * const { turns } = await replay(session, assistant, { compare: "calls" });
 * for (const { id, divergence } of turns) if (divergence) console.log(id, divergence.before, divergence.after);
 * @throws EverloopError `INVALID_HISTORY` for a damaged export, before any model is called
 */
export async function replay(
  sessions: ReplaySource | ReplaySource[],
  assistant: Assistant | Assistant[],
  options: ReplayOptions = {},
): Promise<ReplayResult> {
  const [first] = validate(assistantsSchema, [assistant].flat(), "INVALID_ARGUMENT", "The assistant of replay");
  const settings = validate(optionsSchema, options, "INVALID_ARGUMENT", "An option of replay");
  const job = {
    ...settings,
    judge: settings.judge === undefined ? undefined : judgeOf(settings.judge, first as Assistant),
  };
  using folder = temporaryFolder();
  await using sources = new Sources(folder.path, assistant);
  const selected: SelectedTurn[] = [];
  for (const given of listSources(sessions)) {
    job.signal?.throwIfAborted();
    for (const turn of await selectTurns(await sources.open(given), job)) selected.push(turn);
  }

  const playable = latest(
    selected.filter(({ obstacle }) => !obstacle),
    job.limit,
  );
  const [results, spent] = await replayAll(playable, folder.path, job);
  const turns = results.filter((result) => "same" in result);
  const passedOver = selected.flatMap(({ source, id, obstacle }) =>
    obstacle ? { sessionId: source.id, id, reason: obstacle } : [],
  );
  const sum = (usages: Usage[]): Usage => usages.reduce(addUsage, NO_USAGE);
  return {
    ok: turns.length > 0 && turns.every(({ failures }) => failures.length === 0),
    turns,
    skipped: [...passedOver, ...results.filter((result) => "reason" in result)],
    usage: { before: sum(turns.map(({ before }) => before.usage)), after: sum(turns.map(({ usage }) => usage)), spent },
  };
}
