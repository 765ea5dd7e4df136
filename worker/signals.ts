const TERMINATED = 128 + 15;

const drains = new Set<() => Promise<unknown>>();

/**
 * The package signal-exit, which many libraries bring along, listens too, but acts only when nobody else does.
 * Its own `onExit` cannot replace this count: it overlooks a program's `once` listener, and it would run other
 * libraries' clean-up, such as ending their child processes, before the drain.
 */
function passiveListeners(): number {
  const emitters: ({ count?: number } | undefined)[] = [
    Reflect.get(process, "__signal_exit_emitter__"),
    Reflect.get(globalThis, Symbol.for("signal-exit emitter")),
  ];
  return emitters.reduce((sum, emitter) => sum + (emitter?.count ?? 0), 0);
}

function onSigterm(): void {
  if (process.listenerCount("SIGTERM") - passiveListeners() > 1) return;
  const exit = (): never => process.exit(TERMINATED);
  process.once("SIGTERM", exit);
  void Promise.allSettled([...drains].map((drain) => drain())).then(exit);
}

/**
 * Runs `drain` on SIGTERM and then ends the process, unless the program listens for that signal itself.
 * Returns the function that undoes this.
 */
export function drainOnSigterm(drain: () => Promise<unknown>): () => void {
  // First in line, because a program's `once` listener can no longer be counted after it has run.
  if (drains.size === 0) process.prependListener("SIGTERM", onSigterm);
  drains.add(drain);
  return () => {
    drains.delete(drain);
    if (drains.size === 0) process.off("SIGTERM", onSigterm);
  };
}
