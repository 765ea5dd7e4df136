// Each check yields a sentence for every way in which the evidence breaks its invariant.

import { textOf } from "../../conversation/message.js";
import { preview } from "../../conversation/text.js";
import { findTranscriptFault } from "../../conversation/transcript.js";
import type { SessionEvent } from "../../protocol/events.js";
import { idempotencyKeyOf, isBackgroundResult } from "../internals.js";
import { faultOf } from "../model/request-rules.js";
import { type Evidence, groupBy, repeatedRuns, type SessionEvidence, storedStepOf, toolNotes } from "./evidence.js";
import type { Note, Work } from "./notes.js";
import type { Invariant, Violation } from "./report.js";

type Check = (evidence: Evidence) => Iterable<string>;

function quoted(text: string): string {
  return JSON.stringify(preview(text, 200));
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
    if (turn?.mode !== "queue" || turn.firstPosition === null || turn.takenBack !== null) continue;
    if (turn.firstPosition < lastPosition) yield `${what} was answered before an earlier one.`;
    lastPosition = turn.firstPosition;
  }
  for (const { source, position, message } of messages) {
    if (source !== "user" || turns.some((turn) => turn.firstPosition === position && turn.takenBack === null)) continue;
    yield `The transcript has ${quoted(textOf(message.content))} more often than it was sent.`;
  }
}

/** When the work in a note was first stored. Work that has no row is stored once an attempt that did it returns. */
function commitTimeOf(note: Note & { work: Work }, { notes, sessions }: Evidence): number | undefined {
  const { attempt, work } = note;
  if (work.kind !== "model" || attempt.activity === "callModel") {
    return storedStepOf(note, sessions)?.finishedAt?.getTime();
  }
  const ofTask = notes.filter((other) => other.attempt.task === attempt.task);
  const didSame = ofTask.filter(
    (other) => "work" in other && "digest" in other.work && other.work.digest === work.digest,
  );
  return ofTask.find(
    ({ phase, attempt }) => phase === "after" && didSame.some((same) => same.attempt.id === attempt.id),
  )?.at;
}

function* noStepAgain(evidence: Evidence): Iterable<string> {
  for (const note of evidence.notes) {
    // An attempt that began before the commit cannot know of it. It may do its work, but not store it.
    if (note.phase === "during" && (note.attempt.beganAt ?? 0) > (commitTimeOf(note, evidence) ?? Infinity)) {
      yield `${note.work.kind === "model" ? "A model call" : note.work.tool} ran again after its result was stored.`;
    }
  }
  for (const note of toolNotes(evidence.notes, "during")) {
    const session = evidence.sessions.find(({ record }) => record.id === note.attempt.sessionId);
    const call = storedStepOf(note, evidence.sessions);
    // The row that undoes a call is found by the key itself.
    const isOwn =
      !session || (call && (call.effect?.of || idempotencyKeyOf(session.record, call) === note.work.idempotencyKey));
    if (!isOwn) yield `${note.work.tool} ran with another idempotencyKey than its call's.`;
  }
  for (const { events } of evidence.sessions) {
    const results = events.flatMap((event) => {
      if (event.type === "model.finished") return `The model call of step ${event.step} of turn ${event.turnId}`;
      return event.type === "tool.finished" ? `The call ${event.callId} of ${event.tool}` : [];
    });
    for (const same of groupBy(results, String)) if (same.length > 1) yield `${same[0]} has ${same.length} results.`;
  }
}

function* atMostOnce({ notes }: Evidence): Iterable<string> {
  for (const starts of repeatedRuns(notes)) {
    if (starts[0].work.atMostOnce) yield `${starts[0].work.tool} ran ${starts.length} times for one call.`;
  }
}

function* commitsOnce({ notes, sessions }: Evidence): Iterable<string> {
  for (const returns of groupBy(toolNotes(notes, "effect"), ({ work }) => work.idempotencyKey)) {
    const { work } = returns[0];
    const call = storedStepOf(returns[0], sessions);
    if (!call) continue;
    // A background call writes under the id of its conversation.
    const made = sessions
      .flatMap(({ ledger }) => ledger)
      .filter(({ idempotencyKey }) => idempotencyKey === work.idempotencyKey);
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

function* backgroundResultsArrive({ sessions }: Evidence): Iterable<string> {
  for (const { record, turns, steps } of sessions.filter(({ record }) => record.background)) {
    const parent = sessions.find((session) => session.record.id === record.parentId);
    const [task, call] = [turns[0], steps[0]];
    if (!parent || !task || !call) continue;
    const id = idempotencyKeyOf(record, call);
    const results = parent.turns.filter(isBackgroundResult);
    const arrivals = [
      ...parent.messages
        .filter(({ source, message }) => source === "everloop" && message.role === "user")
        .map(({ message }) => message),
      // One may still wait behind a turn that does.
      ...results.map(({ input }) => input),
    ].filter((arrival) => JSON.stringify(arrival).includes(`background call ${id} `)).length;
    // A call that the model or `close` has cancelled sends nothing, and an edit may remove what has come.
    const isOwed = task.outcome === "completed" && !parent.events.some(({ type }) => type === "history.edited");
    if (arrivals > 1 || (arrivals === 0 && isOwed)) yield `The result of ${call.name} arrived ${arrivals} times.`;
  }
}

function* completionsArrive({ record, completed, steps, events }: SessionEvidence): Iterable<string> {
  for (const same of groupBy(completed, String)) {
    const call = steps.find((step) => idempotencyKeyOf(record, step) === same[0]);
    const settled = events.filter((event) => event.type === "call.settled" && event.call.id === same[0]).length;
    if (same.length > 1) yield `${same.length} completions of one call of ${call?.name} were accepted.`;
    else if (settled !== 1) yield `A call of ${call?.name} was settled ${settled} times.`;
    else if (!call?.finishedAt) yield `A completion of ${call?.name} was accepted, and the call has no result.`;
  }
}

function* subscribersHear({ sessions, heard }: Evidence): Iterable<string> {
  for (const { record, events, subscribers } of sessions) {
    for (const { name, types, failed } of subscribers) {
      const own = heard.filter(({ subscriber, sessionId }) => subscriber === name && sessionId === record.id);
      const cursors = new Set(own.map(({ cursor }) => cursor));
      for (const { type, cursor } of events) {
        if (!types.includes(type) || cursors.has(cursor)) continue;
        const error = failed.find((delivery) => delivery.cursor === cursor)?.error;
        yield `${name} never heard ${type} at cursor ${cursor}.${error ? ` It failed: ${error}` : ""}`;
      }
      if ([...cursors].some((cursor, index, all) => cursor < (all[index - 1] ?? 0))) {
        yield `${name} first heard events in the order ${[...cursors].join(", ")}.`;
      }
    }
  }
}

function* secretsStaySealed({ leaks, sessions }: Evidence): Iterable<string> {
  for (const place of leaks) yield `A secret is in ${place}.`;
  for (const { id, status, options } of sessions.flatMap(({ turns }) => turns)) {
    if (options?.secrets && status !== "queued" && status !== "running")
      yield `The turn ${id} has ended, and still has its secrets.`;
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
  ["each result arrives once", backgroundResultsArrive],
  ["each result arrives once", inEachSession(completionsArrive)],
  ["subscribers hear every event", subscribersHear],
  ["no secret in plain text", secretsStaySealed],
];

export function checkInvariants(evidence: Evidence): Violation[] {
  return CHECKS.flatMap(([invariant, check]) => [...check(evidence)].map((detail) => ({ invariant, detail })));
}
