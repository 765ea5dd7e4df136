import { preview } from "../conversation/text.js";
import type { Json, Usage } from "../server/api-types.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const [seconds, minutes] = [Math.round(ms / 1000), Math.round(ms / 60_000)];
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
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

/** Prices have no currency here: it is that of the assistant's `prices`. */
export function formatCost(cost: number): string {
  return cost.toLocaleString(
    "en",
    cost < 1 && cost > 0 ? { maximumSignificantDigits: 2 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 },
  );
}

export function formatSize(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${Math.round(bytes / 1024)} KB` : `${Number((bytes / 2 ** 20).toFixed(1))} MB`;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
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

/** The plain values of a call's input, on one line. */
export function gistOf(input: Json): string {
  const values = typeof input === "object" ? Object.values(input ?? {}) : [input];
  return preview(values.filter((value) => typeof value !== "object").join(", "), 120);
}

export function nameCall(tool: string, input: Json): string {
  return gistOf(input) ? `${tool} (${gistOf(input)})` : tool;
}

/** `crypto.randomUUID` is missing on plain HTTP away from loopback. */
export function randomHex(bytes: number): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (n) => n.toString(16).padStart(2, "0")).join("");
}
