import type { ClientOptions } from "openai";

interface Dispatcher {
  dispatch(options: object, handler: unknown): boolean;
}

const FETCH_SILENCE_LIMIT_MS = 300_000;
const GLOBAL_DISPATCHER = Symbol.for(
  `undici.globalDispatcher.${Number.parseInt(process.versions.undici ?? "", 10) >= 8 ? 2 : 1}`,
);

// It goes through the process's own dispatcher, so that a proxy set there still applies.
const patient: Dispatcher = {
  dispatch: (options, handler) =>
    (Reflect.get(globalThis, GLOBAL_DISPATCHER) as Dispatcher).dispatch(
      { ...options, headersTimeout: 0, bodyTimeout: 0 },
      handler,
    ),
};

/** Node's `fetch` gives up after five silent minutes, and a model on a CPU can take longer to read a prompt. */
export function fetchOptionsFor(silenceMs: number): ClientOptions["fetchOptions"] {
  return silenceMs > FETCH_SILENCE_LIMIT_MS ? ({ dispatcher: patient } as ClientOptions["fetchOptions"]) : undefined;
}
