import type { Usage } from "../server/api-types.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 3_600_000 ? `${Math.round(ms / 60_000)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

export function between(start: string, end: string): number {
  return Date.parse(end) - Date.parse(start);
}

export function formatCount(count: number): string {
  return compact.format(count);
}

export function formatTokens({ totalTokens, estimated }: Usage): string {
  return `${estimated ? "about " : ""}${formatCount(totalTokens)} tokens`;
}

export function formatTime(time: string): string {
  return moment.format(new Date(time));
}

export function formatAge(time: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes} min`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)} h` : day.format(new Date(time));
}

/** `crypto.randomUUID` is missing on plain HTTP away from loopback. */
export function randomHex(bytes: number): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (n) => n.toString(16).padStart(2, "0")).join("");
}
