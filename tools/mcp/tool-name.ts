import { createHash } from "node:crypto";

const LONGEST_NAME = 64;

/**
 * A name that providers accept. One that had to change ends in a digest of the original, so names never clash, and
 * a saved call still means the same tool after the server has added or reordered others.
 */
export function legalName(server: string, tool: string): string {
  const wanted = `${server}_${tool}`;
  const legal = wanted.replace(/[^A-Za-z0-9_-]+/g, "_");
  if (legal === wanted && legal.length <= LONGEST_NAME) return legal;
  const suffix = `_${createHash("sha256").update(wanted).digest("hex").slice(0, 8)}`;
  return legal.slice(0, LONGEST_NAME - suffix.length) + suffix;
}
