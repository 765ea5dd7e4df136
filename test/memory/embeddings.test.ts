import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { chooseProvider } from "../../memory/embedding-provider.js";
import { createMemoryService, type Rerank } from "../../memory/index.js";
import { dialects } from "../support/database.js";
import { byTopic, contents, query, serviceOn, setUp } from "./support.js";

async function startEndpoint() {
  const endpoint = { baseURL: "", status: 200, requests: [] as { model: string; input: string[]; key?: string }[] };
  const server = createServer(async (request, response) => {
    const body = (await json(request)) as { model: string; input: string[] };
    endpoint.requests.push({ ...body, key: request.headers.authorization });
    const data = byTopic(body.input).map((embedding, index) => ({ embedding, index }));
    response.writeHead(endpoint.status, { "content-type": "application/json" });
    response.end(
      JSON.stringify(endpoint.status === 200 ? { data: data.reverse() } : { error: { message: "sk-secret" } }),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  endpoint.baseURL = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return endpoint;
}

describe.each(dialects)("on %s", (dialect) => {
  test("a match by words or by meaning alone is found, and one by both comes first", async () => {
    const { baseURL, requests } = await startEndpoint();
    const { service, memory } = await setUp(dialect, { baseURL, model: "small", apiKey: "key" });
    await service.forUser("bob").add("Bob's dog");
    for (const fact of ["Has a puppy", "Named after a river", "The dog is named Rex", "Owns a car"]) {
      await memory.add(fact, { metadata: { length: fact.length } });
    }
    const [best, ...others] = contents(await memory.search("pet name"));
    expect([best, others.sort()]).toEqual(["The dog is named Rex", ["Has a puppy", "Named after a river"]]);
    expect(contents(await memory.search("pet", { filter: { metadata: { length: 11 } } }))).toEqual(["Has a puppy"]);
    expect(requests[0]).toMatchObject({ model: "small", input: ["Bob's dog"], key: "Bearer key" });
  });

  test("while the provider is down search works by words, and the backlog is embedded afterwards", async () => {
    const endpoint = await startEndpoint();
    const { memory } = await setUp(dialect, { baseURL: endpoint.baseURL });
    endpoint.status = 503;
    const warned = once(process, "warning");
    await memory.add("Has a puppy");
    await memory.add("Owns a car");
    expect(contents(await memory.search("puppy"))).toEqual(["Has a puppy"]);
    expect(await memory.search("pet")).toEqual([]);
    expect(String(await warned)).toMatch(/failed \(HTTP 503\)\. Memory is searched by words alone/);

    endpoint.status = 200;
    expect(contents(await memory.search("pet"))).toEqual(["Has a puppy"]);
    expect(contents(await memory.search("vehicle"))).toEqual(["Owns a car"]);
  });

  test("another model or dimension embeds everything again", async () => {
    const { db, memory } = await setUp(dialect, { embed: (texts) => byTopic(texts) });
    await memory.addConversation("c", new Array(40).fill({ speaker: "Ada", text: "Hello" }));
    await memory.add("Has a puppy");
    const longer = serviceOn(db, { embed: (texts) => byTopic(texts, 4) });
    expect(contents(await longer.forUser("ada").search("pet"))).toEqual(["Has a puppy"]);
    const reversed = serviceOn(db, { model: "new", embed: (texts) => byTopic(texts, 4).map((v) => v.reverse()) });
    expect(contents(await reversed.forUser("ada").search("pet"))).toEqual(["Has a puppy"]);
    expect(await query(db, "SELECT model, dimensions, COUNT(*) AS n FROM memory_signatures GROUP BY 1, 2")).toEqual([
      { model: "new", dimensions: 8, n: 41 },
    ]);
  });

  test("the nearest vectors are found among many more than a search reads", async () => {
    let state = 1;
    const random = () => {
      state = Math.imul(state, 1664525) + 1013904223;
      return (state >>> 0) / 2 ** 32;
    };
    // All in one corner of the space, as some models' vectors are, so that their plain signs would be equal.
    const vectors = Array.from({ length: 1500 }, () => Array.from({ length: 96 }, random));
    const near = (index: number) => vectors[index]?.map((value) => value + 0.6 * (random() - 0.5)) ?? [];
    const { memory } = await setUp(dialect, {
      embed: (texts, { purpose }) =>
        texts.map((text) => (purpose === "query" ? near(text.length) : (vectors[Number(text.slice(3))] ?? []))),
    });
    await memory.addConversation(
      "c",
      vectors.map((_, index) => ({ speaker: "A", text: String(index) })),
    );
    for (let index = 1; index < 1500; index += 150) {
      expect((await memory.search("?".repeat(index)))[0]?.content).toBe(String(index));
    }
  });

  test("an entry that is deleted while it is being embedded leaves no vector", async () => {
    const { db, memory: plain } = await setUp(dialect);
    await plain.add("Stays");
    const embed = async (texts: string[]) => {
      for (const { id } of await plain.search("puppy")) await plain.delete(id);
      return byTopic(texts);
    };
    await serviceOn(db, { embed }).forUser("ada").add("Has a puppy");
    expect(await query(db, "SELECT key FROM memory_vectors")).toHaveLength(1);
  });
});

test("pgvector finds the same entries, where it is installed", async ({ skip }) => {
  const dialect = dialects.find((name) => name === "postgresql") ?? skip("EVERLOOP_TEST_POSTGRES_URL is not set");
  const { db, memory } = await setUp(dialect, { embed: (texts) => byTopic(texts) });
  const available = await query(db, "SELECT 1 FROM pg_available_extensions WHERE name = 'vector'");
  if (available.length === 0) skip("This PostgreSQL has no pgvector");
  await db.write((tx) => tx.$executeRaw`CREATE EXTENSION IF NOT EXISTS vector`);
  // Into this test's schema, unless the server had it already. Dropped, so that the next run can do the same.
  const own = "SELECT 1 FROM pg_extension WHERE extname = 'vector' AND extnamespace = current_schema()::regnamespace";
  if ((await query(db, own)).length > 0)
    onTestFinished(async () => void (await db.write((tx) => tx.$executeRaw`DROP EXTENSION vector`)));

  const cars = new Array(150).fill({ speaker: "Ada", text: "My car" });
  await memory.addConversation("c", [...cars, ...cars, { speaker: "Ada", text: "My puppy" }, ...cars]);
  expect(contents(await memory.search("pet"))).toEqual(["My puppy"]);
});

test("what a long turn says in passing is found by meaning", async () => {
  // Like a real model, this one is ruled by what a text says most.
  const embed = (texts: string[]) =>
    texts.map((text) => [/car/g, /puppy|pet/g].map((topic) => (text.match(topic)?.length ?? 0) ** 2));
  const { memory } = await setUp("sqlite", { embed });
  const text = `${"The car would not start this morning. ".repeat(4)}By the way, we have a puppy at home now.`;
  await memory.addConversation("c", [{ speaker: "Ada", text }]);
  expect(contents(await memory.search("pet"))).toEqual([text]);
});

test("a model gets the prefixes that it wants, and a query without the speaker's name", async () => {
  const { baseURL, requests } = await startEndpoint();
  const { db, memory } = await setUp("sqlite", { baseURL, model: "intfloat/e5-small-v2", prefixes: {} });
  await memory.addConversation("c", [{ speaker: "Ada", text: "My puppy" }]);
  await serviceOn(db, { baseURL, model: "intfloat/e5-small-v2" }).forUser("ada").search("Who is Ada's pet?");
  expect(requests.flatMap(({ input }) => input)).toEqual([
    "Ada: My puppy",
    "query: Who is your pet?",
    "passage: Ada: My puppy",
  ]);
});

test("a function reorders the best matches, and its failure leaves them as they were", async () => {
  const { db, memory } = await setUp("sqlite");
  for (const fact of ["Tea with a little honey", "Tea with milk", "Tea"]) await memory.add(fact);
  const searchWith = (rerank: Rerank) =>
    createMemoryService(db, { embeddings: false, rerank }).forUser("ada").search("tea", { limit: 2 });

  expect(await searchWith((_query, texts) => texts.map(({ length }) => length))).toMatchObject([
    { content: "Tea with a little honey", score: 1 },
    { content: "Tea with milk" },
  ]);
  const warned = once(process, "warning");
  expect(await searchWith(() => [1])).toEqual(await memory.search("tea", { limit: 2 }));
  expect(String(await warned)).toContain("Expected one number for each text");
});

test("a local model that cannot exist is refused at once", async () => {
  expect(() => chooseProvider({ local: "./no/such/folder" }, {})).toThrow("neither a folder with a config.json nor");
  expect(() => chooseProvider(undefined, { EVERLOOP_LOCAL_EMBEDDINGS: "true" })).toThrow('"true" is neither');
});

test("a text that the provider refuses holds up no other", async () => {
  const embed = (texts: string[]) => {
    if (texts.some((text) => text.length > 500 || text.includes("poison"))) throw new Error("Refused");
    return byTopic(texts);
  };
  const { memory } = await setUp("sqlite", { embed });
  const long = `My car. ${"And so on. ".repeat(200)}`;
  await memory.addConversation(
    "c",
    ["poison", long, "Has a puppy"].map((text) => ({ speaker: "Ada", text })),
  );
  expect(contents(await memory.search("pet"))).toEqual(["Has a puppy"]);
  expect(contents(await memory.search("vehicle"))).toEqual([long]);
  expect(contents(await memory.search("poison"))[0]).toBe("poison");
});

test("recall neither hangs on a silent provider nor asks it again at once", async () => {
  const { db, memory } = await setUp("sqlite");
  await memory.addConversation("c", [{ speaker: "Ada", text: "I have a puppy" }]);
  let calls = 0;
  const service = serviceOn(db, { embed: () => new Promise(() => calls++) });
  for (const _turn of [1, 2]) {
    const { memories } = await service.recall("ada", "my puppy", { sessionId: "s", budgetTokens: 500 });
    expect(contents(memories)).toEqual(["I have a puppy"]);
  }
  expect(calls).toBe(1);
});

test("OPENAI_API_KEY goes to no other server than its own", async () => {
  const [own, other] = [await startEndpoint(), await startEndpoint()];
  const env = { OPENAI_API_KEY: "secret", OPENAI_BASE_URL: own.baseURL };
  for (const options of [{}, { baseURL: other.baseURL }]) {
    await chooseProvider(options, env)?.embed(["Hi"], { signal: new AbortController().signal, purpose: "query" });
  }
  expect([own.requests, other.requests]).toMatchObject([[{ key: "Bearer secret" }], [{ key: undefined }]]);
});

test("embeddings are on by default only with OpenAI itself", () => {
  expect(chooseProvider(undefined, { OPENAI_API_KEY: "k" })?.model).toBe("text-embedding-3-small");
  expect(chooseProvider(undefined, { OPENAI_API_KEY: "k", OPENAI_BASE_URL: "http://127.0.0.1:1/v1" })).toBeUndefined();
  expect(chooseProvider(undefined, {})).toBeUndefined();
  expect(chooseProvider(false, { OPENAI_API_KEY: "k" })).toBeUndefined();
});
