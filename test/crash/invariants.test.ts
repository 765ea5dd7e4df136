// Everloop keeps its promises, so only made-up evidence can show that each check is able to fail.
import { expect, test } from "vitest";
import { idempotencyKeyOf } from "../../activities/tools/open-call.js";
import { backgroundResult } from "../../conversation/background.js";
import { compareEffects } from "../../testing/crash/effects.js";
import type { Evidence } from "../../testing/crash/evidence.js";
import { checkInvariants } from "../../testing/crash/invariants.js";

const record = { id: "s", incarnation: "1" };
const call = { turnId: "a", step: 0, callIndex: 0 };
const idempotencyKey = idempotencyKeyOf(record as never, call);
const pay = { kind: "run", tool: "pay", idempotencyKey, atMostOnce: false, commits: 1 };
const summary = { kind: "model", nth: 0, digest: "request" };
const COMMIT_TIME = 25;

/** Attempt n begins at 10n ms, and its notes come 1 ms later. */
function attemptNotes(
  n: number,
  phases: string[],
  work: object = pay,
  activity: object = { activity: "runTool", ...call },
) {
  const attempt = { id: `${n}`, task: "task", sessionId: "s", beganAt: 10 * n, ...activity };
  return phases.map((phase) => ({ phase, attempt, at: 10 * n + 1, ...(/during|effect/.test(phase) && { work }) }));
}

const KILLED = ["before", "during", "effect"];
const WHOLE = [...KILLED, "after"];

/** Two turns. The first calls a tool, which is killed once, and its reply is streamed twice. */
function sound() {
  const events = [
    { type: "tool.finished", turnId: "a", callId: "c", tool: "pay" },
    { type: "text.delta", turnId: "a", step: 1, text: "Paid." },
    { type: "model.finished", turnId: "a", step: 1 },
    { type: "turn.finished", turnId: "a", cursor: 4 },
    { type: "turn.finished", turnId: "b", cursor: 5 },
  ];
  const said = (position: number, turnId: string, source: string, message: object) => ({
    position,
    turnId,
    source,
    message,
  });
  const session = {
    record,
    accepted: ["a", "b"],
    turns: [
      { id: "a", mode: "queue", firstPosition: 0, takenBack: null, error: null as object | null },
      { id: "b", mode: "queue", firstPosition: 4, takenBack: null, error: null },
    ],
    steps: [{ ...call, callId: "c", status: "done", crashes: 1, finishedAt: new Date(COMMIT_TIME) }],
    messages: [
      said(0, "a", "user", { role: "user", content: "Pay." }),
      said(1, "a", "model", { role: "assistant", content: null, tool_calls: [{ id: "c" }] }),
      said(2, "a", "tool", { role: "tool", tool_call_id: "c", content: "Done." }),
      said(3, "a", "model", { role: "assistant", content: "Paid." }),
      said(4, "b", "user", { role: "user", content: "Thanks." }),
    ],
    events,
    liveEvents: [
      { type: "text.delta", turnId: "a", step: 1, text: "Pa" },
      { type: "text.reset", turnId: "a", step: 1 },
      ...events,
    ],
    ledger: [{ idempotencyKey, callback: 0 }],
    completed: [] as string[],
    subscribers: [{ name: "crm", types: ["turn.finished"], failed: [] }],
  };
  const notes = [...attemptNotes(1, KILLED), ...attemptNotes(2, WHOLE)];
  const heard = [4, 4, 5].map((cursor) => ({ subscriber: "crm", sessionId: "s", cursor }));
  return { session, sessions: [session], notes, rejected: [] as object[], heard, leaks: [] as string[] };
}

type Sound = ReturnType<typeof sound>;

function after(change: (evidence: Sound) => unknown) {
  const evidence = sound();
  change(evidence);
  return evidence as unknown as Evidence;
}

function withBackgroundCall({ session, sessions }: Sound, results: number) {
  const record = { id: "background-b1", background: true, parentId: "s" };
  const own = { record, turns: [{ outcome: "completed" }], steps: [{ name: "refund" }] };
  sessions.push({ ...session, accepted: [], messages: [], events: [], ledger: [], subscribers: [], ...own } as never);
  const message = { role: "user", content: backgroundResult({ id: "b1", tool: "refund" }, "Paid.") };
  for (let n = 0; n < results; n++)
    session.messages.push({ position: 5 + n, turnId: "b", source: "everloop", message });
}

const orphan = {
  api: "chat",
  model: "m",
  tools: [],
  body: {},
  messages: [{ role: "tool", tool_call_id: "c", content: "" }],
};
const once = { ...pay, atMostOnce: true };

test.each<[string, (evidence: Sound) => unknown, RegExp]>([
  [
    "a lost message",
    ({ session }) => session.accepted.push("c"),
    /^answered once.*Message 3 was accepted, and is lost/,
  ],
  ["a missing answer", ({ session }) => session.events.pop(), /^answered once.*answered 0 times/],
  ["a second answer", ({ session }) => session.events.push(session.events[4]), /answered 2 times/],
  [
    "a failed turn",
    ({ session }) => Object.assign(session.turns[1], { error: { code: "INTERNAL" } }),
    /failed with INTERNAL/,
  ],
  ["answers out of order", ({ session }) => session.accepted.reverse(), /^answered once.*before an earlier one/],
  [
    "a doubled message",
    ({ session }) => session.messages.push({ ...session.messages[4], position: 5 }),
    /"Thanks." more often/,
  ],
  [
    "a step that runs after its commit",
    ({ notes }) => notes.push(...attemptNotes(3, WHOLE)),
    /^no committed step.*pay ran again/,
  ],
  [
    "a summary that is made again after its commit",
    ({ notes }) => notes.push(...[4, 5].flatMap((n) => attemptNotes(n, WHOLE, summary, { activity: "compact" }))),
    /^no committed step.*A model call ran again/,
  ],
  [
    "a tool that runs after its commit inside a model call's activity",
    ({ notes }) => notes.push(...attemptNotes(3, WHOLE, pay, { activity: "callModel", turnId: "a", step: 0 })),
    /^no committed step.*pay ran again/,
  ],
  ["a second result", ({ session }) => session.events.push(session.events[2]), /^no committed step.*has 2 results/],
  [
    "a key that changes",
    (all) =>
      Object.assign(all, {
        notes: [...attemptNotes(1, ["during"], { ...pay, idempotencyKey: "other" }), ...attemptNotes(2, WHOLE)],
      }),
    /another idempotencyKey/,
  ],
  [
    "an atMostOnce tool that runs twice",
    (all) => Object.assign(all, { notes: [...attemptNotes(1, KILLED, once), ...attemptNotes(2, WHOLE, once)] }),
    /^atMostOnce.*pay ran 2 times/,
  ],
  ["a doubled write", ({ session }) => session.ledger.push(session.ledger[0]), /^ctx.commit.*2 were made/],
  ["a lost write", ({ session }) => session.ledger.pop(), /^ctx.commit.*0 were made/],
  ["an invalid request", ({ rejected }) => rejected.push(orphan), /^valid transcript.*answers no call/],
  ["a call without a result", ({ session }) => session.messages.splice(2, 1), /^valid transcript.*no result follows/],
  [
    "a missing text.reset",
    ({ session }) => session.liveEvents.splice(1, 1),
    /^streamed text.*live reader got "PaPaid."/,
  ],
  [
    "an event that no handler heard",
    ({ heard }) => heard.pop(),
    /^subscribers hear.*crm never heard turn.finished at cursor 5/,
  ],
  ["events heard out of order", ({ heard }) => heard.reverse(), /^subscribers hear.*in the order 5, 4/],
  [
    "an event that only another subscriber heard",
    ({ heard }) => Object.assign(heard[2], { subscriber: "desk" }),
    /crm never heard/,
  ],
  ["a lost background result", (all) => withBackgroundCall(all, 0), /^each result.*refund arrived 0 times/],
  ["a doubled background result", (all) => withBackgroundCall(all, 2), /^each result.*refund arrived 2 times/],
  [
    "two accepted completions",
    ({ session }) => session.completed.push(idempotencyKey, idempotencyKey),
    /^each result.*2 completions/,
  ],
  ["a lost completion", ({ session }) => session.completed.push(idempotencyKey), /^each result.*settled 0 times/],
  [
    "a secret that outlives its turn",
    ({ session }) => Object.assign(session.turns[0], { status: "failed", options: { secrets: ["sealed"] } }),
    /^no secret.*still has/,
  ],
])("%s is caught", (_fault, change, expected) => {
  const violations = checkInvariants(after(change));
  expect(violations.map(({ invariant, detail }) => `${invariant}: ${detail}`)).toEqual([
    expect.stringMatching(expected),
  ]);
});

test("a frozen attempt may finish its work after its successor has committed", () => {
  const thawed = after((evidence) => {
    evidence.notes = [...attemptNotes(1, ["before"]), ...attemptNotes(2, WHOLE), ...attemptNotes(1, WHOLE.slice(1))];
  });
  expect(checkInvariants(thawed)).toEqual([]);
});

test("an effect may be missing only when a crash kept its tool from ever returning", () => {
  const neverReturned = after((evidence) => evidence.notes.splice(2));
  expect(compareEffects(["paid"], [], neverReturned)).toEqual([]);
  expect(compareEffects(["paid"], ["paid", "paid"], neverReturned)).toHaveLength(1);
  expect(
    compareEffects(
      ["paid"],
      [],
      after(() => {}),
    ),
  ).toEqual([{ invariant: "same effects", detail: '"paid" happened 0 times, not 1.' }]);
});
