import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { classifyError } from "./classify-error.js";
import { type Lesson, lessonsFrom } from "./lessons.js";
import { ModelCall } from "./model-call.js";
import { type Endpoint, endpointOf } from "./openai/endpoint.js";
import { MODEL_QUIRKS, PRESETS } from "./openai/providers.js";
import { DEFAULT_QUIRKS, type Quirks } from "./quirks.js";
import type { Generation, GenerationRequest, ModelTarget } from "./types.js";

const lessonsByModel = new LRUCache<string, Lesson[]>({ max: 1000 });

/** Names one model on one server. It is stored, and a base URL may hold a secret, so it is a digest. */
function markOf({ preset, api, url }: Endpoint, model: string): string {
  const address = [api, url.origin, url.pathname.replace(/\/$/, ""), model].join(" ");
  return `${preset}/${createHash("sha256").update(address).digest("hex").slice(0, 12)}`;
}

function quirksOf({ model, provider }: ModelTarget, { preset }: Endpoint, lessons: Lesson[]): Quirks {
  return Object.assign(
    { ...DEFAULT_QUIRKS, ...PRESETS[preset].quirks },
    ...MODEL_QUIRKS.filter(([family]) => family.test(model)).map(([, quirks]) => quirks),
    ...lessons.map((lesson) => lesson.quirks),
    Object.fromEntries(Object.entries(provider?.quirks ?? {}).filter(([, value]) => value !== undefined)),
  );
}

/**
 * One attempt at a model's reply. It throws a `ModelError`, or the signal's reason once aborted. A request is sent
 * again only when the provider's rejection shows how to put it differently.
 */
export async function generate(request: GenerationRequest): Promise<Generation> {
  const { target, signal } = request;
  const endpoint = endpointOf(target.provider);
  const mark = markOf(endpoint, target.model);
  const callWith = (lessons: Lesson[]): ModelCall =>
    new ModelCall(request, endpoint, mark, quirksOf(target, endpoint, lessons));
  let lessons = lessonsByModel.get(mark) ?? [];
  let call = callWith(lessons);
  for (;;) {
    try {
      const generation = await call.run();
      const lasting = lessons.filter((lesson) => !lesson.warning);
      if (lasting.length > 0) lessonsByModel.set(mark, lasting);
      generation.warnings.push(...lessons.flatMap((lesson) => lesson.warning ?? []));
      return generation;
    } catch (thrown) {
      signal.throwIfAborted();
      const error = classifyError(thrown, endpoint, target.model);
      const fresh = lessonsFrom(error).filter((lesson) => !lessons.includes(lesson));
      if (fresh.length === 0 || call.heard) throw error;
      lessons = [...lessons, ...fresh];
      const mended = callWith(lessons);
      if (mended.body === call.body) throw error;
      call = mended;
    }
  }
}
