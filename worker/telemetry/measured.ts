import type { Generation } from "../../models/types.js";
import { EverloopError } from "../../protocol/errors.js";

/** How a model call or a tool call ended. */
export type Measured<T> = { seconds: number } & ({ value: T } | { error: unknown });

/** `firstToken` is in seconds too. A reply of nothing but tool calls has none. */
export type MeasuredModelCall = Measured<Generation> & { firstToken: number | undefined };

/** A short name for an error, which holds none of its text. */
export function errorTypeOf(error: unknown): string {
  if (error instanceof EverloopError) return error.code;
  return error instanceof Error ? error.name : "_OTHER";
}

export function secondsSince(start: number): number {
  return (performance.now() - start) / 1000;
}

export async function measure<T>(work: () => Promise<T>): Promise<Measured<T>> {
  const start = performance.now();
  try {
    return { value: await work(), seconds: secondsSince(start) };
  } catch (error) {
    return { error, seconds: secondsSince(start) };
  }
}

export function unwrap<T>(measured: Measured<T>): T {
  if ("error" in measured) throw measured.error;
  return measured.value;
}
