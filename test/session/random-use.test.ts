import type { Message, Session, Turn } from "everloop";
import { calls, cutsOff, fails, type ScriptedRequest, stalls } from "everloop/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { findTranscriptFault } from "../../conversation/transcript.js";
import { collect, startApp, streamedText, tool } from "../support/app.js";

const SEED = Number(process.env.EVERLOOP_TEST_SEED ?? 20261225);
const RUNS = Number(process.env.EVERLOOP_TEST_RUNS ?? 12);
const BEHAVIOURS = ["plain", "long", "tools", "stall", "hang", "guarded", "fatal", "cut"] as const;

const exchange: Message[] = [
  { role: "user", content: "plain, from an edit" },
  {
    role: "assistant",
    content: null,
    tool_calls: [{ id: "c", type: "function", function: { name: "quick", arguments: "{}" } }],
  },
  { role: "tool", tool_call_id: "c", content: "word ".repeat(500) },
];

function reply({ userText, step }: ScriptedRequest) {
  if (step > 0) return "Done.";
  const replies = {
    long: "word ".repeat(600),
    tools: calls(["quick"], ["large"], ["unknown"]),
    stall: stalls("So far"),
    hang: calls(["quick"], ["hang"]),
    guarded: calls(["guarded"], ["large"]),
    fatal: fails(401),
    cut: cutsOff("Half"),
  };
  return replies[userText as keyof typeof replies] ?? "OK.";
}

const action = fc.oneof(
  {
    weight: 5,
    arbitrary: fc.record({
      send: fc.constantFrom(...BEHAVIOURS),
      mode: fc.constantFrom("queue", "queue", "steer", "interrupt"),
    }),
  },
  { weight: 2, arbitrary: fc.record({ cancel: fc.option(fc.nat(), { nil: undefined }) }) },
  { weight: 2, arbitrary: fc.record({ edit: fc.constantFrom("start", "end", "replace") }) },
  { weight: 4, arbitrary: fc.record({ events: fc.integer({ min: 1, max: 8 }) }) },
);

/** Lets the session move on by some events, or until it can get no further alone. */
async function advance(session: Session, count: number) {
  let left = count;
  const { cursor, status, queued } = await session.info();
  if (status === "idle" && queued === 0) return;
  const stuck = AbortSignal.timeout(300);
  try {
    for await (const _event of session.events({ after: cursor, signal: stuck })) if (--left === 0) return;
  } catch (error) {
    if (!stuck.aborted) throw error;
  }
}

test("random sends, cancels, edits and compactions always leave a valid transcript", { timeout: 600_000 }, async () => {
  const tools = [
    tool("quick", () => "ok"),
    tool("large", () => "word ".repeat(2000)),
    tool("hang", () => new Promise(() => {})),
    tool("guarded", () => "ran", { needsApproval: true }),
  ];
  const app = await startApp({ model: reply, assistant: { tools, contextTokens: 1500, retry: { maxAttempts: 2 } } });

  // Not shrunk, because a rerun has other timing. The runs go together, which also varies the interleavings.
  const plans = fc.sample(fc.array(action, { minLength: 12, maxLength: 24 }), { seed: SEED, numRuns: RUNS });
  await Promise.all(
    plans.map(async (plan) => {
      const session = await app.session();
      // Stubs stand in for old results, so it takes text to fill the window.
      await session.setHistory(["user", "assistant"].map((role) => ({ role, content: "word ".repeat(400) })));
      const turns: Turn[] = [];
      const edits: Promise<void>[] = [];
      for (const step of plan) {
        if ("send" in step) turns.push(await session.send(step.send, { mode: step.mode }));
        else if ("events" in step) await advance(session, step.events);
        else if ("edit" in step)
          edits.push(
            step.edit === "replace" ? session.setHistory(exchange) : session.addMessages(exchange, { at: step.edit }),
          );
        else await session.cancel(step.cancel === undefined ? undefined : turns[step.cancel % turns.length]?.id);
        expect(findTranscriptFault(await session.getHistory()), JSON.stringify(plan)).toBeUndefined();
      }
      for (const turn of turns) await turn.cancel();
      await Promise.all(edits);

      expect((await session.processMessage("plain")).response).toBe("OK.");
      expect(findTranscriptFault(await session.getHistory()), JSON.stringify(plan)).toBeUndefined();
      for (const turn of turns) {
        const { status, response } = await turn.info();
        expect(["finished", "failed", "joined"]).toContain(status);
        if (response) expect(streamedText(await collect(turn.events())).endsWith(response)).toBe(true);
      }
    }),
  );

  expect(app.model.rejected).toEqual([]);
  expect(app.model.backgroundRequests.length).toBeGreaterThan(0);
});
