import { Readable } from "node:stream";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { finishRun, toCallResult } from "../../dist/activities/tools/tool-result.js";
import { redactCredentials } from "../../dist/conversation/secrets.js";
import { messageOf } from "../../dist/protocol/errors.js";

const PNG = Buffer.from("89504e470d0a1a0a00", "hex");
const image = { type: "image_url", image_url: { url: `data:image/png;base64,${PNG.toString("base64")}` } };

const clean = (text: string) => text.replaceAll("hunter2", "[redacted]");

async function resultOf(value: unknown, signal = new AbortController().signal) {
  return toCallResult(await finishRun(value, { signal, progress: () => {} }, clean), clean);
}

class Money {
  #cents = 950;
  add = () => {};
  get cents() {
    return this.#cents;
  }
}

class Point {
  x = 1;
  move = () => {};
}

function* endless(item: unknown) {
  for (;;) yield item;
}

const cycle = new Map();
cycle.set("self", cycle);
const used = new Response("read");
await used.text();

test.each([
  ["numbers that JSON lacks", [Number.NaN, -Infinity, 2n ** 64n], '["NaN","-Infinity","18446744073709551616"]'],
  ["a Map in a Set", new Set([new Map([[1, new Set([2n])]])]), '[{"1":["2"]}]'],
  [
    "a Map whose keys would collide",
    new Map<unknown, number>([
      [1, 1],
      ["1", 2],
      [{ a: 1 }, 3],
    ]),
    '[[1,1],["1",2],[{"a":1},3]]',
  ],
  ["dates", [new Date(0), new Date("never")], '["1970-01-01T00:00:00.000Z","Invalid Date"]'],
  [
    "instances",
    [new Money(), new Point(), /a/i, new URL("https://a.test/")],
    '[{"cents":950},{"x":1},"/a/i","https://a.test/"]',
  ],
  [
    "iterables",
    [new Headers({ a: "b" }), new Float32Array([0.5]), new Map([[1, 2]]).values()],
    '[[["a","b"]],[0.5],[2]]',
  ],
  [
    "an error inside",
    { error: Object.assign(new Error("No", { cause: "hunter2" }), { code: 7, request: { key: "sk" } }) },
    '{"error":{"name":"Error","code":7,"message":"No: [redacted]"}}',
  ],
  ["text as bytes", new TextEncoder().encode("Grüße").buffer, "Grüße"],
  [
    "all that a generator gives",
    (function* () {
      yield 1;
      return 2;
    })(),
    "[1,2]",
  ],
  [
    "one page of a client that could fetch more",
    { data: [1], [Symbol.asyncIterator]: expect.unreachable },
    '{"data":[1]}',
  ],
  ["an image as bytes", PNG, [image]],
  [
    "bytes inside",
    { logo: PNG, note: Buffer.from("hi") },
    [{ type: "text", text: '{"logo":"(attachment 1)","note":"hi"}' }, image],
  ],
  [
    "a file",
    new File([Uint8Array.of(0, 1)], "a.zip"),
    [{ type: "file", file: { filename: "a.zip", file_data: "data:application/zip;base64,AAE=" } }],
  ],
  ["a Response, digit for digit", new Response('{"id":4102938475610293847}'), '{"id":4102938475610293847}'],
  [
    "a Response in a legacy encoding, byte for byte",
    new Response(Buffer.from("Größe", "latin1"), { headers: { "content-type": "text/plain" } }),
    [{ type: "file", file: { filename: "file.txt", file_data: "data:text/plain;base64,R3L232U=" } }],
  ],
  ["an empty Response", new Response(null, { status: 204 }), '{"status":204,"body":""}'],
  ["a character split over a stream", Readable.from([Buffer.of(0xc3), Buffer.of(0xbc)]), "ü"],
  ["a stream of text", new Response("ab").body?.pipeThrough(new TextDecoderStream()), "ab"],
  ["a stream of rows", Readable.from([{ a: 1n }, { a: 2n }]), '[{"a":"1"},{"a":"2"}]'],
  [
    "promises inside",
    { pages: [Promise.resolve(new Response("one"))], ids: [1].values() },
    '{"pages":["one"],"ids":[1]}',
  ],
])("a result keeps %s", async (_, value, content) => {
  expect(await resultOf(value)).toEqual({ content, isError: false });
});

test.each([
  ["a returned error", new Error("No seat", { cause: new Error("hunter2") }), /^Error: No seat: .redacted.$/],
  ["a failed Response", new Response("gone", { status: 404 }), /404.*gone/],
  ["a Response that was read", used, /read already/],
  ["an array that is indexed by ids", Object.assign([], { 4000000000: "Ann" }), /4000000001 places/],
  ["a cycle", cycle, /circular/],
  ["a function", () => 1, /is a function/],
  ["an object that shows nothing", { cache: new WeakMap() }, /"cache" is a WeakMap/],
  [
    "a promise that rejects",
    {
      get body() {
        return Promise.reject(new Error("reset"));
      },
    },
    /tool ran.*reset/,
  ],
  ["an endless stream", Readable.from(endless(Buffer.alloc(2 ** 20))), /the limit is 32 MB/],
])("%s is an error", async (_, value, message) => {
  expect(await resultOf(value)).toEqual({ content: expect.stringMatching(message), isError: true });
});

test("a generator that never waits is still stopped by its signal, and cleans up", async () => {
  let isClean = false;
  async function* spin() {
    try {
      yield* endless("step");
    } finally {
      isClean = true;
    }
  }
  await expect(resultOf(spin(), AbortSignal.timeout(1))).rejects.toMatchObject({ name: "TimeoutError" });
  expect(isClean).toBe(true);
});

const looping = new Error("a");
looping.cause = new Error("b", { cause: looping });

test.each([
  [{ message: "Seat taken", code: "23505", hint: null, config: { key: "sk" } }, 'Seat taken {"code":"23505"}'],
  [{ error: { reason: "quota" }, id: 1n }, '{"error":{"reason":"quota"},"id":"1"}'],
  [
    new TypeError("fetch failed", { cause: new AggregateError([new Error("refused")]) }),
    "fetch failed: AggregateError: refused",
  ],
  [new Error("Save failed: full", { cause: new Error("full") }), "Save failed: full"],
  [new Error("Save failed.", { cause: { message: "full" } }), "Save failed: full"],
  [runInNewContext('new Error("from another realm")'), "from another realm"],
  [new Response("", { status: 503, statusText: "Busy" }), "HTTP 503 Busy"],
  [looping, "a: b"],
  [new Map([["why", "quota"]]), '[["why","quota"]]'],
  [{ error: new Error("quota"), ids: new Set([1]) }, '{"error":"quota","ids":[1]}'],
  [Object.create(null), "{}"],
  [undefined, "undefined"],
])("what is thrown gives its message and its cause: %#", (thrown, message) => {
  expect(messageOf(thrown)).toBe(message);
});

test("the password of a connection string is taken out of an error", () => {
  expect(redactCredentials("No route to host=db password='a b' user=app, or to Password=hunter2;Server=db")).toBe(
    "No route to host=db password=[redacted] user=app, or to Password=[redacted];Server=db",
  );
});
