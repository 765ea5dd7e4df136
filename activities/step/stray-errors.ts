// What would end the process, when it comes from a tool or a hook: a rejection that nothing handles, a throw from a
// timer or an event, and `process.exit`.
import { AsyncLocalStorage } from "node:async_hooks";
import { syncBuiltinESMExports } from "node:module";

export interface StrayHandler {
  /** Also hears of errors that come after the code has returned. */
  onError(error: unknown): void;
  isRunning(): boolean;
}

type Emit = (this: unknown, event: string | symbol, ...values: unknown[]) => boolean;

const handlers = new AsyncLocalStorage<StrayHandler>();
const diverting = new WeakSet<Emit>();
let isInstalled = false;

function divertingStrays(emit: Emit): Emit {
  if (diverting.has(emit)) return emit;
  const divert: Emit = function (event, ...values) {
    const handler = event === "unhandledRejection" || event === "uncaughtException" ? handlers.getStore() : undefined;
    if (!handler) return emit.call(this, event, ...values);
    handler.onError(values[0]);
    return true;
  };
  diverting.add(divert);
  return divert;
}

/**
 * A listener would not do. It would switch off Node's own handling of the application's errors, and the application's
 * listeners, which mostly exit, would still hear a tool's.
 */
function install(): void {
  isInstalled = true;
  let emit = divertingStrays(process.emit as Emit);
  // An accessor, because packages such as signal-exit later put back the function that they saw when they loaded.
  Object.defineProperty(process, "emit", {
    configurable: true,
    get: () => emit,
    set(replacement: Emit) {
      emit = divertingStrays(replacement);
    },
  });

  const exit = process.exit.bind(process);
  process.exit = (...code) => {
    if (!handlers.getStore()?.isRunning()) return exit(...code);
    throw new Error(`It called process.exit(${code.join()}), which would end every session's work on this worker`);
  };
  syncBuiltinESMExports();
}

/** Sends the stray errors of `work`, and of all that it starts, to `handler`. Other errors go their usual way. */
export function catchStrays<T>(handler: StrayHandler, work: () => T): T {
  if (!isInstalled) install();
  return handlers.run(handler, work);
}
