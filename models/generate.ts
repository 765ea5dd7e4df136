import { classifyError } from "./classify-error.js";
import { noteStatedLimit } from "./context-window.js";
import { Exchange } from "./exchange.js";
import { learnedOf } from "./learned.js";
import { lessonsFrom, needsResponses } from "./lessons.js";
import { recordIn } from "./loose-json.js";
import { withoutSecrets } from "./secrets.js";
import { type Generation, type GenerationRequest, ModelError, modelNameOf } from "./types.js";

const MOST_WARNINGS = 100;

function reasoningOf({ target: { params = {} } }: GenerationRequest): string {
  return String(params.reasoning_effort ?? recordIn(params.reasoning).effort);
}

/** Those of the notices that this process has not raised yet. */
async function freshWarnings(request: GenerationRequest, exchange: Exchange, notices: string[]): Promise<string[]> {
  const { told } = learnedOf(request.target);
  // A summary has no step to report them in, and the turn's own request will.
  const fresh = request.purpose === "summary" ? [] : [...new Set(notices)].filter((notice) => !told.has(notice));
  if (fresh.length === 0) return [];
  if (told.size > MOST_WARNINGS) told.clear();
  for (const notice of fresh) told.add(notice);
  const server = await exchange.server();
  return fresh.map((notice) => withoutSecrets(notice, server));
}

function namingResponses({ kind, code, message, providerMessage }: ModelError): ModelError {
  const remedy =
    'This model takes tools only on the Responses API: set provider to { api: "responses" }, on a server that has it.';
  return new ModelError(kind, code, `${message} ${remedy}`, undefined, providerMessage);
}

/**
 * One attempt at a model's reply. It throws a `ModelError`, or the signal's reason once aborted. A request is sent
 * again only when the provider's rejection shows how to put it differently.
 */
export async function generate(request: GenerationRequest): Promise<Generation> {
  const { target, signal } = request;
  const learned = learnedOf(target).lessons;
  let lessons = learned.get(reasoningOf(request)) ?? [];
  let exchange = new Exchange(request, lessons);
  let refusedOnChat: ModelError | undefined;
  for (;;) {
    try {
      const generation = await exchange.run();
      const lasting = lessons.filter((lesson) => !lesson.warning);
      if (lasting.length > 0) learned.set(reasoningOf(request), lasting);
      const applied = lessons.flatMap(({ notice }) => notice ?? []);
      generation.warnings.push(
        ...lessons.flatMap(({ warning }) => warning ?? []),
        ...(await freshWarnings(request, exchange, [...applied, ...exchange.notices])),
      );
      return generation;
    } catch (thrown) {
      signal.throwIfAborted();
      const error = classifyError(thrown, await exchange.server(), modelNameOf(target));
      noteStatedLimit(target, error);
      if (refusedOnChat && [404, 405, 501].includes(error.status)) throw refusedOnChat;
      const isOnChat = needsResponses(error, exchange);
      if (isOnChat) refusedOnChat = namingResponses(error);
      const fresh = exchange.heard ? [] : lessonsFrom(error, exchange).filter((lesson) => !lessons.includes(lesson));
      lessons = [...lessons, ...fresh];
      const mended = fresh.length > 0 && new Exchange(request, lessons);
      if (!mended || mended.fingerprint === exchange.fingerprint) throw isOnChat ? refusedOnChat : error;
      exchange = mended;
    }
  }
}
