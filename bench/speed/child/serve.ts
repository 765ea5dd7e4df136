export type Request = { id: number; method: string; args: unknown[] };
export type Answer = { id: number; value?: unknown; error?: string };

function describe(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.cause ? `${error.message}: ${describe(error.cause)}` : error.message;
}

/** Answers the harness's calls, and ends with it. */
export function serve(methods: object): void {
  process.on("message", async ({ id, method, args }: Request) => {
    const answer: Answer = { id };
    try {
      answer.value = await Reflect.get(methods, method)(...args);
    } catch (error) {
      answer.error = describe(error);
    }
    if (process.connected) process.send?.(answer);
  });
  process.on("disconnect", () => process.exit());
}
