// Each check yields a sentence for every way in which the evidence breaks its invariant.
import { textOf } from "../../conversation/message.js";
import { preview } from "../../conversation/text.js";
import { findTranscriptFault } from "../../conversation/transcript.js";
import type { StepRecord } from "../../prisma/store/steps.js";
import type { SessionEvent } from "../../workflows/protocol.js";
import { faultOf } from "../model/request-rules.js";
import type { Evidence, SessionEvidence } from "./evidence.js";
import type { Attempt, Note, Work } from "./notes.js";
import type { Invariant, Violation } from "./report.js";

type Check = (evidence: Evidence) => Iterable<string>;
type ToolNote = Note & { work: Exclude<Work, { kind: "model" }> };

function groupBy<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return groups;
}

function quoted(text: string): string {
  return JSON.stringify(preview(text, 200));
}

function stepOf({ activity, sessionId, turnId, step, position, index }: Attempt): string {
  return JSON.stringify([activity, sessionId, turnId, step, position, index]);
}

export function isAttemptOf(call: StepRecord, attempt: Attempt): boolean {
  return (["sessionId", "turnId", "step", "position"] as const).every((key) => call[key] === attempt[key]);
}

/** For each tool call, the notes of one phase. */
function toolCalls(notes: Note[], phase: "during" | "effect"): [ToolNote, ...ToolNote[]][] {
  const ofTools = notes.filter((note): note is ToolNote => note.phase === phase && note.work.kind !== "model");
  return [...groupBy(ofTools, ({ attempt }) => stepOf(attempt)).values()] as [ToolNote, ...ToolNote[]][];
}

/** For each tool call whose `run` started more than once, those starts. */
export function repeatedRuns(notes: Note[]): [ToolNote, ...ToolNote[]][] {
  const runs = notes.filter((note) => "work" in note && note.work.kind === "run");
  return toolCalls(runs, "during").filter((starts) => starts.length > 1);
}

function* answeredOnce({ accepted, turns, messages, events }: SessionEvidence): Iterable<string> {
  let lastPosition = -Infinity;
  for (const [index, id] of accepted.entries()) {
    const what = `Message ${index + 1}`;
    const turn = turns.find((candidate) => candidate.id === id);
    const host = turns.find((candidate) => candidate.id === turn?.joinedTurnId) ?? turn;
    const answers = events.filter((event) => event.type === "turn.finished" && event.turnId === host?.id).length;
    if (!turn || !host) yield `${what} was accepted, and is lost.`;
    else if (host.error) yield `${what} failed with ${host.error.code}: ${host.error.message}`;
    else if (answers !== 1) yield `${what} was answered ${answers} times.`;
    else if (turn.firstPosition === null && turn.outcome !== "cancelled") yield `${what} is not in the transcript.`;
    if (turn?.mode !== "queue" || turn.firstPosition === null) continue;
    if (turn.firstPosition < lastPosition) yield `${what} was answered before an earlier one.`;
    lastPosition = turn.firstPosition;
  }
  for (const { source, position, message } of messages) {
    if (source !== "user" || turns.some((turn) => turn.firstPosition === position)) continue;
    yield `The transcript has ${quoted(textOf(message.content))} more often than it was sent.`;
  }
}

/** A compaction or a memory update has no key of its own, so it is told by its request. */
function workOf(attempt: Attempt, work: Work): string {
  return attempt.step === undefined && work.kind === "model" ? `${attempt.task} ${work.digest}` : stepOf(attempt);
}

function* noStepAgain({ notes, sessions }: Evidence): Iterable<string> {
  const attempts = new Map<string, { began: number; did: Set<string> }>();
  const committedAt = new Map<string, number>();
  for (const [now, note] of notes.entries()) {
    const attempt = attempts.get(note.attempt.id) ?? { began: now, did: new Set() };
    attempts.set(note.attempt.id, attempt);
    if (note.phase === "after") for (const done of attempt.did) committedAt.set(done, committedAt.get(done) ?? now);
    if (!("work" in note)) continue;
    const work = workOf(note.attempt, note.work);
    // An attempt that began before the commit cannot know of it. It may do its work, but not store it.
    if (!attempt.did.has(work) && attempt.began > (committedAt.get(work) ?? Infinity)) {
      yield `${note.work.kind === "model" ? "A model call" : note.work.tool} ran again after its result was stored.`;
    }
    attempt.did.add(work);
  }
  for (const [first, ...later] of toolCalls(notes, "during")) {
    const isSame = later.every(({ work }) => work.idempotencyKey === first.work.idempotencyKey);
    if (!isSame) yield `${first.work.tool} ran again with another idempotencyKey.`;
  }
  for (const { events } of sessions) {
    const results = events.flatMap((event) => {
      if (event.type === "model.finished") return `The model call of step ${event.step} of turn ${event.turnId}`;
      return event.type === "tool.finished" ? `The call ${event.callId} of ${event.tool}` : [];
    });
    for (const [step, { length }] of groupBy(results, String)) if (length > 1) yield `${step} has ${length} results.`;
  }
}

function* atMostOnce({ notes }: Evidence): Iterable<string> {
  for (const starts of repeatedRuns(notes)) {
    if (starts[0].work.atMostOnce) yield `${starts[0].work.tool} ran ${starts.length} times for one call.`;
  }
}

function* commitsOnce({ notes, sessions }: Evidence): Iterable<string> {
  for (const returns of toolCalls(notes, "effect")) {
    const { attempt, work } = returns[0];
    const session = sessions.find(({ id }) => id === attempt.sessionId);
    const call = session?.steps.find((step) => isAttemptOf(step, attempt));
    if (!session || !call) continue;
    const made = session.ledger.filter(({ idempotencyKey }) => idempotencyKey === work.idempotencyKey);
    // Any one attempt may have won. One that an afterTool hook blocks stores an error along with its writes.
    const allowed = [...returns.map((note) => note.work.commits), ...(call.status === "done" ? [] : [0])];
    if (new Set(made.map(({ callback }) => callback)).size < made.length || !allowed.includes(made.length)) {
      yield `${work.tool} asked for ${work.commits} write(s), and ${made.length} were made.`;
    }
  }
}

function* validTranscripts({ rejected, sessions }: Evidence): Iterable<string> {
  for (const fault of rejected.flatMap((request) => faultOf(request) ?? [])) yield `A request was invalid. ${fault}`;
  for (const { messages, turns } of sessions) {
    // A scenario may end while a call waits for its approval or its delegate.
    const ended = messages.filter(({ turnId }) => turns.find(({ id }) => id === turnId)?.status !== "running");
    const fault = findTranscriptFault(ended.map(({ message }) => message));
    if (fault) yield `The stored history is invalid: ${fault}.`;
  }
}

function streamedText(events: SessionEvent[], turnId: string): string {
  const steps = new Map<number, string>();
  for (const event of events) {
    if (event.turnId !== turnId) continue;
    if (event.type === "text.reset") steps.delete(event.step);
    if (event.type === "text.delta") steps.set(event.step, (steps.get(event.step) ?? "") + event.text);
  }
  return [...steps.values()].join("");
}

function* streamsMatch({ events, liveEvents, messages }: SessionEvidence): Iterable<string> {
  for (const { type, turnId } of events) {
    const own = type === "turn.finished" ? messages.filter((record) => record.turnId === turnId) : [];
    // An edit of the history has removed the turn, or it was cancelled in the queue.
    if (own.every(({ source }) => source === "edit")) continue;
    const stored = own.map(({ message }) => (message.role === "assistant" ? textOf(message.content) : "")).join("");
    for (const [reader, seen] of Object.entries({ live: liveEvents, later: events })) {
      const text = streamedText(seen, turnId);
      if (text !== stored) yield `A ${reader} reader got ${quoted(text)}, and the history has ${quoted(stored)}.`;
    }
  }
}

function inEachSession(check: (session: SessionEvidence) => Iterable<string>): Check {
  return ({ sessions }) => sessions.flatMap((session) => [...check(session)]);
}

const CHECKS: [Invariant, Check][] = [
  ["answered once and in order", inEachSession(answeredOnce)],
  ["no committed step runs again", noStepAgain],
  ["atMostOnce runs at most once", atMostOnce],
  ["ctx.commit writes exactly once", commitsOnce],
  ["valid transcript", validTranscripts],
  ["streamed text is stored text", inEachSession(streamsMatch)],
];

export function checkInvariants(evidence: Evidence): Violation[] {
  return CHECKS.flatMap(([invariant, check]) => [...check(evidence)].map((detail) => ({ invariant, detail })));
}
