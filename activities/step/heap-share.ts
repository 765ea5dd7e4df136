// Hooks, file readers and requests need values whole. Many large ones at once would exhaust the worker's heap.
import { getHeapStatistics } from "node:v8";
import type { BlobRef } from "../../prisma/store/blobs.js";

/** Work on less than this never waits. */
const SMALL_BYTES = 2 ** 20;
// On the heap a value takes up to twice its size, and is copied a few times on its way.
const SHARE_BYTES = getHeapStatistics().heap_size_limit / 16;

let taken = 0;
const waiting: { bytes: number; start: () => void }[] = [];

function admit(): void {
  for (let next = waiting[0]; next && (taken === 0 || taken + next.bytes <= SHARE_BYTES); next = waiting[0]) {
    taken += next.bytes;
    waiting.shift()?.start();
  }
}

/** Runs `work`, which holds `blobs` whole, once they fit beside those of other such work. It must not nest. */
export async function withinHeapShare<T>(blobs: BlobRef[], work: () => Promise<T>): Promise<T> {
  const bytes = blobs.reduce((sum, { size }) => sum + size, 0);
  if (bytes < SMALL_BYTES) return work();
  await new Promise<void>((start) => {
    waiting.push({ bytes, start });
    admit();
  });
  try {
    return await work();
  } finally {
    taken -= bytes;
    admit();
  }
}
