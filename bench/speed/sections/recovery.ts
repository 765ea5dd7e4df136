import type { Name } from "../entrants.ts";
import { type Bench, Rig } from "../rig.ts";
import { countActions } from "../servers.ts";
import { median } from "../statistics.ts";
import { now } from "../work.ts";

export type RecoveryResults = Partial<Record<Name, { ms: number; worstMs: number; actions?: number }>>;

async function measure(bench: Bench, name: Name): Promise<RecoveryResults[Name]> {
  const { kills, tokens, longTokens } = bench.sizes.recovery;
  await using rig = new Rig(bench);
  let worker = await rig.enter(name);
  const reader = await rig.readerOf(worker);
  const pauses: number[] = [];
  for (let kill = 0; kill < kills; kill++) {
    const [begun, answered] = [rig.model.call("nextStream"), reader.call("ask", `killed-${kill}`, tokens)];
    await begun;
    const successor = await rig.start(name, worker.setting);
    const [resumed, killedAt] = [rig.model.call("nextStream"), now()];
    worker.child.kill();
    const resumedAt = await Promise.race([resumed, answered]);
    if (resumedAt === undefined) throw new Error("The reply ended before its worker was killed.");
    pauses.push(resumedAt - killedAt);
    await answered;
    worker = successor;
  }
  const figures = { ms: median(pauses), worstMs: Math.max(...pauses) };
  if (name !== "everloop") return figures;
  await reader.call("greet", "long");
  const address = worker.setting.temporalAddress as string;
  return {
    ...figures,
    actions: await countActions(address, "session/long", () => reader.call("ask", "long", longTokens)),
  };
}

export async function recovery(bench: Bench): Promise<RecoveryResults> {
  const results: RecoveryResults = {};
  for (const name of ["everloop", "everloop-postgres"] as const) {
    if (bench.names.includes(name)) results[name] = await measure(bench, name);
  }
  return results;
}
