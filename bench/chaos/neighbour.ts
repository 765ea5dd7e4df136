// Users who do all that they can to hurt the sessions beside theirs.
import assert from "node:assert/strict";
import type { Client, Turn } from "everloop";
import { type CrashTestOptions, calls } from "everloop/testing";

const MISCHIEF = "reject throw_later exit bad_query bad_commit flood";

/** Adds the hostile assistant, whose model calls the tools that a message names. */
export function withNeighbour<Options extends CrashTestOptions>(options: Options): Options {
  const model: CrashTestOptions["model"] = (request) => {
    if (request.model !== "hostile") return options.model(request);
    if (request.step > 0) return `${request.toolResults.filter((result) => result.startsWith("Error")).length} failed`;
    const [first = "", ...others] = request.userText.split(" ");
    return calls([first], ...others.map((name): [string] => [name]));
  };
  return { ...options, app: new URL("./neighbour-app.js", import.meta.url), model };
}

/** One turn of misbehaving tools, each of which must fail alone. With `stall`, another blocks its worker for 8 s. */
export async function doMischief(client: Client, id: string, { stall = false } = {}): Promise<void> {
  const session = await client.startSession("hostile", `${id}-hostile`);
  const { response } = await session.processMessage(stall ? `${MISCHIEF} stall` : MISCHIEF);
  assert.equal(response, `${MISCHIEF.split(" ").length} failed`);
}

/** Starts `calls` tool calls of one user that never end. Resolves to their turns, to be cancelled. */
export function holdSlots(client: Client, id: string, calls: number): Promise<Turn[]> {
  const EACH = 10;
  return Promise.all(
    Array.from({ length: Math.ceil(calls / EACH) }, async (_, number) => {
      const session = await client.startSession("hostile", `${id}-holder-${number}`, { userId: "greedy" });
      return session.send(Array(EACH).fill("hold").join(" "));
    }),
  );
}
