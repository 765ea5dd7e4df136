import { calls, truncates } from "everloop/testing";
import { describe, expect, test } from "vitest";
import { APIS, afterCalls, assemble, delta, errorOf, finish, fragment, generateFrom } from "./support.js";

const callsIn = async (...fragments) => (await assemble([...fragments, finish("tool_calls")])).calls;

describe("assembling calls", () => {
  test("a fragment with no index or id continues the latest call", async () => {
    expect(
      await callsIn(
        fragment({ id: "a" }, "f", ""),
        fragment({ id: "", type: "" }, undefined, '{"n":1}'),
        fragment({ id: "b" }, "g", '{"n"'),
        fragment({}, undefined, ":2}"),
      ),
    ).toEqual([
      ["f", { n: 1 }],
      ["g", { n: 2 }],
    ]);
  });

  test("a new id on a used index opens a new call", async () => {
    expect(
      await callsIn(fragment({ index: 0, id: "a" }, "f", '{"n":1}'), fragment({ index: 0, id: "b" }, "f", '{"n":2}')),
    ).toEqual([
      ["f", { n: 1 }],
      ["f", { n: 2 }],
    ]);
  });

  test("a first index of 1 leaves no empty call before it", async () => {
    expect(await callsIn(fragment({ index: 1, id: "a" }, "f", "{}"))).toEqual([["f", {}]]);
  });

  test("a call with no id gets the same one on every attempt, and one with no name fails the attempt", async () => {
    const events = [fragment({ index: 0, id: "" }, "f", "{}"), finish("tool_calls")];
    const idFor = async (idSeed) => (await assemble(events, { idSeed })).message.tool_calls[0].id;
    expect(await idFor("step 1")).toBe(await idFor("step 1"));
    expect(await idFor("step 1")).not.toBe(await idFor("step 2"));
    expect(await errorOf(callsIn(fragment({ index: 0, id: "" }, "", "{}")))).toMatchObject({
      kind: "transient",
      message: expect.stringContaining("no name"),
    });
  });

  test.each(["", null])("an id and a name of %j on a continuation displace nothing", async (blank) => {
    expect(
      await callsIn(fragment({ index: 0, id: "a" }, "f", "{"), fragment({ index: 0, id: blank }, blank, "}")),
    ).toEqual([["f", {}]]);
  });

  test("a repeated name is read once, and a split name is joined", async () => {
    const place = { index: 0, id: "a" };
    expect(await callsIn(fragment(place, "f", "{"), fragment(place, "f", "}"))).toEqual([["f", {}]]);
    expect(await callsIn(fragment(place, "get_", ""), fragment(place, "time", "{}"))).toEqual([["get_time", {}]]);
  });

  test("a call that is sent whole once more, or opened with {}, is one call", async () => {
    const place = { index: 0, id: "a" };
    const whole = fragment(place, "pay", '{"n":1}');
    expect(await callsIn(whole, whole)).toEqual([["pay", { n: 1 }]]);
    expect(await callsIn(fragment(place, "pay", "{}"), whole)).toEqual([["pay", { n: 1 }]]);
  });

  test("whole calls with neither id nor index stay apart", async () => {
    expect(
      await callsIn(fragment({}, "f", '{"n":1}'), fragment({}, "f", '{"n":1}'), fragment({}, "g", { n: 2 })),
    ).toEqual([
      ["f", { n: 1 }],
      ["f", { n: 1 }],
      ["g", { n: 2 }],
    ]);
  });

  test("a fresh id on every fragment does not split a call", async () => {
    expect(
      await callsIn(fragment({ index: 0, id: "a" }, "f", '{"n"'), fragment({ index: 0, id: "b" }, "", ":1}")),
    ).toEqual([["f", { n: 1 }]]);
  });

  test("calls that share an id are stored and sent back under distinct ones", async () => {
    const events = [
      fragment({ index: 0, id: "a" }, "f", '{"n":1}'),
      fragment({ index: 1, id: "a" }, "f", '{"n":2}'),
      finish("tool_calls"),
    ];
    const first = await assemble(events, { idSeed: "turn 1" });
    const second = await assemble(events, { idSeed: "turn 2" });
    expect(first.calls).toEqual([
      ["f", { n: 1 }],
      ["f", { n: 2 }],
    ]);
    expect(new Set([first, second].flatMap(({ message }) => message.tool_calls.map(({ id }) => id))).size).toBe(4);
    const { request } = await generateFrom("ok", { messages: [...afterCalls(first), ...afterCalls(second)] });
    expect(new Set(request.messages.flatMap((message) => message.tool_call_id ?? [])).size).toBe(4);
  });

  test("complete calls run although the finish reason is stop", async () => {
    expect(await assemble([fragment({ id: "a" }, "f", "{}"), finish("stop")])).toMatchObject({
      finish: "tool_calls",
      calls: [["f", {}]],
    });
  });

  test("broken arguments at the output limit count as cut off, whatever the finish reason", async () => {
    const events = [
      delta({ content: "Writing." }),
      fragment({ index: 0, id: "a" }, "write", '{"text":"ab'),
      { ...finish("tool_calls"), usage: { prompt_tokens: 5, completion_tokens: 9 } },
    ];
    expect(await assemble(events, { params: { max_tokens: 9 } })).toMatchObject({
      finish: "length",
      cutCall: true,
      calls: [],
      text: "Writing.",
    });
    expect(await assemble(events, { params: { max_tokens: 10 } })).toMatchObject({ finish: "tool_calls" });
  });
});

describe.each(APIS)("arguments on %s", (api) => {
  const provider = { api };

  test("blank arguments are stored as {}", async () => {
    const { message, malformed } = await generateFrom(calls("now", ""), { provider });
    expect([message.tool_calls[0].function.arguments, malformed]).toEqual(["{}", {}]);
  });

  test("arguments encoded twice are decoded, and nested strings are left to validation", async () => {
    const reply = calls(["f", JSON.stringify('{"n":1}')], ["g", { ids: "[1,2]" }], ["h", JSON.stringify("[1]")]);
    const generation = await generateFrom(reply, { provider });
    expect(generation.calls).toEqual([
      ["f", { n: 1 }],
      ["g", { ids: "[1,2]" }],
      ["h", {}],
    ]);
    expect(Object.keys(generation.malformed)).toEqual([generation.message.tool_calls[2].id]);
  });

  test("malformed arguments are stored as {} and reported with a short preview", async () => {
    const { message, malformed } = await generateFrom(calls("read", `{"path":"${"a".repeat(5000)}`), { provider });
    const [{ id, function: called }] = message.tool_calls;
    expect(called.arguments).toBe("{}");
    expect(malformed[id]).toMatch(/^\{"path":"a{1,200}…$/);
  });

  test("a call that the output limit cut is dropped, not repaired", async () => {
    expect(await generateFrom(truncates("", { call: ["write", '{"text":"ab'] }), { provider })).toMatchObject({
      finish: "length",
      cutCall: true,
      calls: [],
    });
  });

  test("a long number in the arguments is stored digit for digit", async () => {
    const { message } = await generateFrom(calls("f", '{"id": 12345678901234567891}'), { provider });
    expect(message.tool_calls[0].function.arguments).toBe('{"id": 12345678901234567891}');
  });

  test("a name that the model made up does not break the next request", async () => {
    const generation = await generateFrom(calls(`functions.f<|channel|>${"x".repeat(80)}`), { provider });
    expect((await generateFrom("ok", { provider, messages: afterCalls(generation) })).text).toBe("ok");
  });
});
