import { setImmediate as nextTick } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { delta, finish, fragment, generateAt, serveRaw } from "./support.js";

const words = fc.string({ unit: fc.constantFrom(...'ab {}"\\\n<>/é日😀', "data: ", "[DONE]"), maxLength: 20 });
const replies = fc.record({
  reasoning: words,
  text: words.map((text) => `Hi${text}`),
  calls: fc.array(
    fc.tuple(
      fc.constantFrom("get_weather", "f"),
      fc.dictionary(fc.constantFrom("a", "b"), fc.oneof(words, fc.constant({ a: {} })), { noNullPrototype: true }),
    ),
    { maxLength: 3 },
  ),
});
const framings = fc.record({
  lengths: fc.infiniteStream(fc.integer({ min: 1, max: 9 })),
  lineEnd: fc.constantFrom("\n", "\r\n"),
  comments: fc.boolean(),
});

// How each kind of server marks the fragments of call number `n`.
const DIALECTS = {
  indexed: (n, name, first) => [{ index: n, id: first ? `id${n}` : undefined }, first ? name : undefined],
  "from index 1": (n, name, first) => [{ index: n + 1, id: first ? `id${n}` : "" }, first ? name : ""],
  "always index 0": (n, name, first) => [{ index: 0, id: first ? `id${n}` : null }, first ? name : null],
  "no index": (n, name, first) => [{ id: first ? `id${n}` : "" }, first ? name : undefined],
  "no id": (n, name, first) => [{ index: n }, first ? name : undefined],
  repeating: (n, name) => [{ index: n, id: `id${n}` }, name],
};

/** Splits by UTF-16 unit or by byte, so also inside a character. */
function split(whole, lengths, scale = 1) {
  const pieces = [];
  for (let start = 0; start < whole.length; start += pieces.at(-1).length) {
    pieces.push(whole.slice(start, start + lengths.next().value * scale));
  }
  return pieces;
}

function chatEvents({ reasoning, text, calls }, lengths, dialect, thinkTags) {
  const queues = calls.map(([name, input], n) =>
    split(JSON.stringify(input), lengths).map((piece, i) => fragment(...DIALECTS[dialect](n, name, i === 0), piece)),
  );
  const interleaved = [];
  while (["indexed", "repeating"].includes(dialect) && queues.some((queue) => queue.length > 0)) {
    interleaved.push(...queues.flatMap((queue) => queue.splice(0, 1)));
  }
  return [
    ...split(thinkTags ? "" : reasoning, lengths).map((reasoning_content) => delta({ reasoning_content })),
    ...split(thinkTags ? `<think>${reasoning}</think>\n${text}` : text, lengths).map((content) => delta({ content })),
    ...interleaved,
    ...queues.flat(),
    finish("stop"),
  ];
}

function responsesEvents({ reasoning, text, calls }, lengths, repeatsOutput) {
  const items = [
    [{ type: "reasoning" }, "reasoning_summary_text", reasoning, { summary: [{ text: reasoning }] }],
    [{ type: "message" }, "output_text", text, { content: [{ type: "output_text", text }] }],
    ...calls.map(([name, input], n) => [
      { type: "function_call", call_id: `id${n}`, name },
      "function_call_arguments",
      JSON.stringify(input),
      { arguments: JSON.stringify(input) },
    ]),
  ];
  const output = repeatsOutput ? items.map(([item, , , whole]) => ({ ...item, ...whole })) : [];
  const events = items.flatMap(([item, kind, streamed], output_index) => [
    { type: "response.output_item.added", output_index, item },
    ...split(streamed, lengths).map((piece) => ({ type: `response.${kind}.delta`, output_index, delta: piece })),
    ...(repeatsOutput ? [{ type: "response.output_item.done", output_index, item: output[output_index] }] : []),
  ]);
  return [...events, { type: "response.completed", response: { output } }];
}

test.each([...Object.keys(DIALECTS), "responses"])(
  "however a reply is split into chunks and packets, it assembles the same (%s)",
  async (dialect) => {
    let packets = [];
    await using server = await serveRaw(async (response) => {
      for (const packet of packets) {
        response.write(packet);
        await nextTick();
      }
      response.end();
    });
    const api = dialect === "responses" ? dialect : "chat";
    const property = fc.asyncProperty(
      replies,
      framings,
      fc.boolean(),
      async (reply, { lengths, lineEnd, comments }, variant) => {
        const events =
          api === "chat" ? chatEvents(reply, lengths, dialect, variant) : responsesEvents(reply, lengths, variant);
        const wire = events
          .map((event) => `${comments ? ": ping\n\n" : ""}data: ${JSON.stringify(event)}\n\n`)
          .join("");
        packets = split(Buffer.from(wire.replaceAll("\n", lineEnd)), lengths, 13);
        const { text, calls, streamed } = await generateAt(server, { provider: { api } });
        expect({ text, calls, reasoning: streamed.reasoning }).toEqual(reply);
        expect(streamed.text).toBe(text);
      },
    );
    await fc.assert(property, { seed: 3, numRuns: 100 });
  },
);
