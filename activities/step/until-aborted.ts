/** Waits for the user's code, which may ignore its signal. It must not hold up a cancel or a stopping worker. */
export function untilAborted<T>(signal: AbortSignal, work: () => T | Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort);
    (async () => work())()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abort));
  });
}
