import { signal } from "@preact/signals";
import { useEffect, useMemo, useState } from "preact/hooks";
import { get } from "./api.js";
import { explain } from "./notices.js";

const BEAT_MS = 3000;

/** Counts up whenever lists should be read again: every few seconds, after an absence, and after an act. */
export const beat = signal(0);

export function refresh(): void {
  if (!document.hidden) beat.value++;
}

setInterval(refresh, BEAT_MS);
for (const event of ["visibilitychange", "online", "focus"]) addEventListener(event, refresh);

export interface Loaded<T> {
  value?: T;
  failure?: string;
}

/**
 * Reads an address, again whenever `revision` changes, and after a failure at each beat. The old value stays on the
 * page meanwhile, but never under another address. One request runs at a time, so a slow server is not piled on.
 */
export function useLoaded<T>(target: string | undefined, revision?: unknown): Loaded<T> {
  const [, redraw] = useState({});
  const reader = useMemo(() => ({ loaded: {} as Loaded<T>, isStale: false, isReading: false }), [target]);
  const retry = reader.loaded.failure && beat.value;

  async function read(): Promise<void> {
    reader.isStale = true;
    if (target === undefined || reader.isReading) return;
    reader.isReading = true;
    while (reader.isStale) {
      reader.isStale = false;
      reader.loaded = await get<T>(target).then(
        (value) => ({ value }),
        (error) => ({ ...reader.loaded, failure: explain(error) }),
      );
      redraw({});
    }
    reader.isReading = false;
  }
  useEffect(() => void read(), [reader, revision, retry]);
  return reader.loaded;
}

/** Keeps it as the server has it. */
export function usePolled<T>(target: string | undefined): Loaded<T> {
  return useLoaded<T>(target, beat.value);
}
