import { join } from "node:path";
import { CACHE_SETTINGS, type CacheFigures, measureCache } from "../cache-work.ts";
import { type Bench, Rig } from "../rig.ts";

export async function cache(bench: Bench): Promise<Record<string, CacheFigures>> {
  if (!bench.names.includes("everloop")) return {};
  await using rig = new Rig(bench);
  const temporal = { address: await rig.temporalAddress("tuned") };
  const rows: Record<string, CacheFigures> = {};
  for (const [index, [name, setting]] of Object.entries(CACHE_SETTINGS).entries()) {
    const place = { home: rig.folder, databaseUrl: join(rig.folder, `${index}.db`), taskQueue: `cache-${index}` };
    rows[name] = await measureCache(setting, { ...place, temporal });
  }
  return rows;
}
