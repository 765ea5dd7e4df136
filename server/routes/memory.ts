import { z } from "zod";
import type { Memory, MemoryEntry, MemoryFilter, MemoryMetadata } from "../../client/index.js";
import { idSchema } from "../../conversation/validate.js";
import { memoryNotFound } from "../../protocol/errors.js";
import { limit, type Page, pageSchema, readPage } from "../paging.js";
import { type Route, route } from "../route.js";
import * as schemas from "../schemas.js";

const metadata = (z.record(z.string(), z.unknown()) as z.ZodType<MemoryMetadata>).optional();

const listQuery = z
  .strictObject({
    limit,
    after: idSchema.optional().describe("The value of next from the page before."),
    query: z.string().optional().describe("Searches: one page of the best matches, the best first."),
    contains: z.string().optional().describe("Lists only those in which each word occurs, in any case."),
    kind: z.enum(["fact", "turn"]).optional(),
    sessionId: idSchema.optional(),
  })
  .refine(({ query, after }) => !(query && after), "A search has one page. Raise limit instead of passing after")
  .refine(({ query, contains }) => !(query && contains), "Give either query or contains");

const SCAN_BATCH_SIZE = 500;
const SCANNED_PER_PAGE = 10_000;

/** The word index knows only whole words, so this reads entries. A page may end early, and `next` then goes on. */
async function listContaining(
  memory: Memory,
  text: string,
  { limit, after, filter }: { limit: number; after?: string; filter: MemoryFilter },
): Promise<Page<MemoryEntry, string>> {
  const words = text.toLowerCase().split(/\s+/);
  const items: MemoryEntry[] = [];
  let next = after;
  for (let scanned = 0; scanned < SCANNED_PER_PAGE; scanned += SCAN_BATCH_SIZE) {
    const batch = await memory.list({ limit: SCAN_BATCH_SIZE, after: next, filter });
    for (const entry of batch) {
      const content = entry.content.toLowerCase();
      if (words.every((word) => content.includes(word)) && items.push(entry) > limit)
        return { items: items.slice(0, limit), next: next ?? null };
      next = entry.id;
    }
    if (batch.length < SCAN_BATCH_SIZE) return { items, next: null };
  }
  return { items, next: next ?? null };
}

export const memoryRoutes: Route[] = [
  route(
    {
      method: "GET",
      path: "/users/:userId/memory",
      name: "listMemories",
      summary: "List a user's memories, the newest first, or search them",
      query: listQuery,
      returns: pageSchema(schemas.Memory, z.string()),
    },
    async ({ caller, params, query: { query, contains, limit, after, ...filter } }) => {
      const memory = await caller.memory(params.userId);
      if (query) return { items: await memory.search(query, { limit, filter }), next: null };
      if (contains) return listContaining(memory, contains, { limit, after, filter });
      return readPage(
        limit,
        (limit) => memory.list({ limit, after, filter }),
        (entry) => entry.id,
      );
    },
  ),
  route(
    {
      method: "POST",
      path: "/users/:userId/memory",
      name: "addMemory",
      summary: "Store a fact",
      body: z.strictObject({ content: z.string(), metadata }),
      returns: schemas.Memory,
      status: 201,
    },
    async ({ caller, params, body }) =>
      (await caller.memory(params.userId)).add(body.content, { metadata: body.metadata }),
  ),
  route(
    {
      method: "DELETE",
      path: "/users/:userId/memory",
      name: "clearMemory",
      summary: "Remove all of a user's memories",
    },
    async ({ caller, params }) => (await caller.memory(params.userId)).clear(),
  ),
  route(
    {
      method: "GET",
      path: "/users/:userId/memory/:memoryId",
      name: "getMemory",
      summary: "One memory",
      returns: schemas.Memory,
    },
    async ({ caller, params }) => {
      const entry = await (await caller.memory(params.userId)).get(params.memoryId);
      if (!entry) throw memoryNotFound(params.memoryId);
      return entry;
    },
  ),
  route(
    {
      method: "PATCH",
      path: "/users/:userId/memory/:memoryId",
      name: "updateMemory",
      summary: "Replace a memory's content, its metadata or both",
      body: z.strictObject({ content: z.string().optional(), metadata }),
      returns: schemas.Memory,
    },
    async ({ caller, params, body }) => (await caller.memory(params.userId)).update(params.memoryId, body),
  ),
  route(
    {
      method: "DELETE",
      path: "/users/:userId/memory/:memoryId",
      name: "deleteMemory",
      summary: "Remove a memory and its history",
    },
    async ({ caller, params }) => {
      if (!(await (await caller.memory(params.userId)).delete(params.memoryId))) throw memoryNotFound(params.memoryId);
    },
  ),
  route(
    {
      method: "GET",
      path: "/users/:userId/memory/:memoryId/history",
      name: "getMemoryHistory",
      summary: "Everything that a memory has said, the oldest first",
      returns: z.object({ versions: z.array(schemas.MemoryVersion) }),
    },
    async ({ caller, params }) => {
      const versions = await (await caller.memory(params.userId)).history(params.memoryId);
      if (versions.length === 0) throw memoryNotFound(params.memoryId);
      return { versions };
    },
  ),
];
