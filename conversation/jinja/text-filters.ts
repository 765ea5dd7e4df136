// Jinja2's filters on text and numbers.
import { formatWithPercent, toFixed } from "./formatting.js";
import {
  dict,
  flag,
  float,
  integer,
  isDict,
  isFloat,
  isList,
  isNone,
  isText,
  isTrue,
  NONE,
  numberOf,
  type Operation,
  pair,
  str,
  taking,
  text,
  type Value,
} from "./values.js";

const FALSE = flag(false);
const HTML_ESCAPES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&#34;", "'": "&#39;" };

const onText = (change: (value: string) => string): Operation => taking({}, (value) => text(change(str(value))));

export function capitalize(value: string): string {
  const [first = "", ...rest] = value;
  return first.toUpperCase() + rest.join("").toLowerCase();
}

export function strip(value: string, chars: Value, ends: { start?: true; end?: true }): string {
  const letters = [...value];
  const isKept = (letter: string): boolean => (isNone(chars) ? /\S/.test(letter) : !str(chars).includes(letter));
  const first = letters.findIndex(isKept);
  return first < 0
    ? ""
    : letters.slice(ends.start ? first : 0, ends.end ? letters.findLastIndex(isKept) + 1 : undefined).join("");
}

function wrapLine(line: string, width: number, breaksWords: boolean): string[] {
  const lines = [""];
  // A word may also break after a hyphen between letters.
  for (let piece of line.split(/(\s+)|(?<=\p{L}{2}-)(?=\p{L}{2})/u).filter(Boolean)) {
    const room = (): number => width - (lines.at(-1) ?? "").length;
    const isSpace = piece.trim() === "";
    while (breaksWords && !isSpace && piece.length > width) {
      const taken = Math.max(room(), 0);
      lines.push(`${lines.pop()}${piece.slice(0, taken)}`, "");
      piece = piece.slice(taken);
    }
    if (piece.length > room() && lines.at(-1)) lines.push("");
    if (!isSpace || lines.at(-1) || lines.length === 1) lines.push(lines.pop() + piece);
  }
  return lines.map((one) => one.trimEnd()).filter((one, at) => one || at === 0);
}

function toJson(
  value: Value,
  options: Record<"indent" | "ensure_ascii" | "separators" | "sort_keys", Value>,
  depth = 0,
): string {
  const { indent, ensure_ascii, separators, sort_keys } = options;
  if (isText(value)) {
    const escaped = (letter: string): string => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
    const json = JSON.stringify(value.value);
    return isTrue(ensure_ascii) ? json.replace(/[<>&'\x7f-\uffff]/g, escaped) : json;
  }
  if (!isList(value) && !isDict(value)) return isFloat(value) ? str(value) : JSON.stringify(value.value ?? null);
  const [comma, colon] = isList(separators) ? separators.value.map(str) : [isNone(indent) ? ", " : ",", ": "];
  const inner = (item: Value): string => toJson(item, options, depth + 1);
  const entries = isDict(value) ? [...value.value] : [];
  if (isTrue(sort_keys)) entries.sort(([a], [b]) => (a < b ? -1 : 1));
  const items = isList(value)
    ? value.value.map(inner)
    : entries.map(([key, item]) => inner(text(key)) + colon + inner(item));
  const line = (level: number): string =>
    isNone(indent) || items.length === 0 ? "" : `\n${" ".repeat(numberOf(indent) * level)}`;
  const body = line(depth + 1) + items.join(comma + line(depth + 1)) + line(depth);
  return isList(value) ? `[${body}]` : `{${body}}`;
}

function parseNumber(value: Value): number {
  if (isText(value)) return /^[+-]?[\d.]/.test(value.value.trim()) ? Number(value.value) : Number.NaN;
  return typeof value.value === "number" || typeof value.value === "boolean" ? Number(value.value) : Number.NaN;
}

const escapeHtml = onText((value) => value.replace(/[&<>"']/g, (letter) => HTML_ESCAPES[letter] ?? letter));
const urlencoded = (value: Value): string =>
  encodeURIComponent(str(value)).replace(/[!'()*]/g, (letter) => `%${letter.charCodeAt(0).toString(16).toUpperCase()}`);

export const TEXT_FILTERS: Record<string, Operation> = {
  string: onText((value) => value),
  upper: onText((value) => value.toUpperCase()),
  lower: onText((value) => value.toLowerCase()),
  capitalize: onText(capitalize),
  title: onText((value) => value.replace(/[^-\s({[<]+/g, capitalize)),
  escape: escapeHtml,
  e: escapeHtml,
  striptags: onText((value) =>
    value
      .replace(/<[^<>]*>/g, "")
      .split(/\s+/)
      .filter(Boolean)
      .join(" "),
  ),
  wordcount: taking({}, (value) => integer(str(value).match(/[\p{L}\p{N}_]+/gu)?.length ?? 0)),
  trim: taking({ chars: NONE }, (value, { chars }) => text(strip(str(value), chars, { start: true, end: true }))),
  center: taking({ width: integer(80) }, (value, { width }) => {
    const room = Math.max(0, numberOf(width) - [...str(value)].length);
    const before = Math.floor(room / 2) + (room & numberOf(width) & 1);
    return text(" ".repeat(before) + str(value) + " ".repeat(room - before));
  }),
  replace: taking({ old: undefined, new: undefined, count: NONE }, (value, args) => {
    let left = isNone(args.count) || numberOf(args.count) < 0 ? Infinity : numberOf(args.count);
    return text(str(value).replaceAll(str(args.old), (found) => (left-- > 0 ? str(args.new) : found)));
  }),
  truncate: taking({ length: integer(255), killwords: FALSE, end: text("..."), leeway: integer(5) }, (value, args) => {
    const [letters, length, end] = [[...str(value)], numberOf(args.length), str(args.end)];
    if (letters.length <= length + numberOf(args.leeway)) return text(str(value));
    const kept = letters.slice(0, Math.max(0, length - [...end].length)).join("");
    return text((isTrue(args.killwords) || !kept.includes(" ") ? kept : kept.slice(0, kept.lastIndexOf(" "))) + end);
  }),
  wordwrap: taking({ width: integer(79), break_long_words: flag(true), wrapstring: text("\n") }, (value, args) => {
    const wrap = (line: string): string[] =>
      wrapLine(line, Math.max(1, numberOf(args.width)), isTrue(args.break_long_words));
    return text(str(value).replace(/\n$/, "").split("\n").flatMap(wrap).join(str(args.wrapstring)));
  }),
  indent: taking({ width: integer(4), first: FALSE, blank: FALSE }, (value, { width, first, blank }) => {
    const margin = isText(width) ? width.value : " ".repeat(numberOf(width));
    const isIndented = (line: string, at: number): boolean => (at === 0 ? isTrue(first) : line !== "" || isTrue(blank));
    return text(
      str(value)
        .split(/\r\n?|\n/)
        .map((line, at) => (isIndented(line, at) ? margin + line : line))
        .join("\n"),
    );
  }),
  urlencode: taking({}, (value) => {
    if (!isDict(value)) return text(urlencoded(value).replaceAll("%2F", "/"));
    return text(
      [...value.value]
        .map(([key, item]) => `${urlencoded(text(key))}=${urlencoded(item)}`)
        .join("&")
        .replaceAll("%20", "+"),
    );
  }),
  format: (value, args, keywords) =>
    text(formatWithPercent(str(value), keywords.size > 0 ? dict(keywords) : pair(...args))),
  tojson: taking(
    { indent: NONE, ensure_ascii: flag(true), separators: NONE, sort_keys: flag(true) },
    (value, options) => text(toJson(value, options)),
  ),
  int: taking({ default: integer(0) }, (value, args) =>
    Number.isFinite(parseNumber(value)) ? integer(Math.trunc(parseNumber(value)) + 0) : args.default,
  ),
  float: taking({ default: float(0) }, (value, args) =>
    Number.isNaN(parseNumber(value)) ? args.default : float(parseNumber(value)),
  ),
  round: taking({ precision: integer(0), method: text("common") }, (value, { precision, method }) => {
    const [number, digits] = [numberOf(value), numberOf(precision)];
    const scale = 10 ** digits;
    if (method.value === "ceil" || method.value === "floor") return float(Math[method.value](number * scale) / scale);
    const rounded =
      digits < 0 ? Number(toFixed(number / 10 ** -digits, 0)) * 10 ** -digits : Number(toFixed(number, digits));
    return isFloat(value) ? float(rounded) : integer(rounded);
  }),
};
