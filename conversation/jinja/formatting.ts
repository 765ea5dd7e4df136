// Python's two ways to format: "%.2f" % x, and "{:,.2f}".format(x).
import { Decimal } from "decimal.js";
import {
  attributeOf,
  isDict,
  isFloat,
  isMissing,
  isText,
  isTuple,
  itemsOf,
  type Keywords,
  numberOf,
  repr,
  str,
  text,
  type Value,
} from "./values.js";

/** As Python does: by the number's exact binary value, with a tie going to the even digit. */
export function toFixed(value: number, digits: number): string {
  return new Decimal(value.toPrecision(80)).toFixed(digits, Decimal.ROUND_HALF_EVEN);
}

interface Spec {
  fill?: string;
  align?: string;
  sign?: string;
  width?: string;
  group?: string;
  precision?: string;
  kind?: string;
}

function printNumber(value: Value, { kind, precision }: Spec): string {
  const size = Math.abs(numberOf(value));
  const digits = Number(precision ?? 6);
  if (kind === "f") return toFixed(size, digits);
  if (kind === "%") return `${toFixed(size * 100, digits)}%`;
  if (kind === "e") return size.toExponential(digits).replace(/(?<=e[+-])\d$/, "0$&");
  if (kind === "g" || (!kind && precision)) return String(Number(size.toPrecision(digits || 1)));
  if (!kind && isFloat(value)) return str(value).replace("-", "");
  const whole = Math.trunc(size).toString({ x: 16, X: 16, o: 8, b: 2 }[kind ?? ""] ?? 10);
  return kind === "X" ? whole.toUpperCase() : whole;
}

function format(value: Value, spec: Spec): string {
  const isNumber = spec.kind ? spec.kind !== "s" : typeof value.value === "number";
  const sign = !isNumber ? "" : numberOf(value) < 0 ? "-" : (spec.sign ?? "").replace("-", "");
  let body = isNumber
    ? printNumber(value, spec)
    : [...str(value)].slice(0, Number(spec.precision ?? Infinity)).join("");
  if (spec.group)
    body = body.replace(/^\d+/, (whole) =>
      BigInt(whole)
        .toLocaleString("en")
        .replaceAll(",", spec.group ?? ""),
    );
  const room = Math.max(0, Number(spec.width ?? 0) - [...(sign + body)].length);
  const pad = (count: number): string => (spec.fill ?? " ").repeat(count);
  const align = spec.align ?? (isNumber ? ">" : "<");
  if (align === "=") return sign + pad(room) + body;
  const before = { "<": 0, "^": Math.floor(room / 2) }[align] ?? room;
  return pad(before) + sign + body + pad(room - before);
}

const PERCENT_FIELD = /%(?:\((\w*)\))?([-+ 0]{0,4})([1-9]\d{0,3})?(?:\.(\d{1,2}))?(.?)/g;

/** `values` is a tuple, a dict or one value. */
export function formatWithPercent(template: string, values: Value): string {
  const rest = isTuple(values) ? [...itemsOf(values)] : [values];
  const result = template.replace(PERCENT_FIELD, (field, name, flags: string, width, precision, kind: string) => {
    if (kind === "%") return "%";
    const value = name !== undefined && isDict(values) ? values.value.get(name) : rest.shift();
    if (!value || !/[srdifegxXo]/.test(kind)) throw new Error(`The format ${field} is unknown, or has no value`);
    const isZeroed = flags.includes("0") && !/[sr]/.test(kind);
    const padding = flags.includes("-") ? { align: "<" } : isZeroed ? { align: "=", fill: "0" } : { align: ">" };
    const spec = { ...padding, sign: /[+ ]/.exec(flags)?.[0], width, precision };
    return kind === "r" ? format(text(repr(value)), { ...spec, kind: "s" }) : format(value, { ...spec, kind });
  });
  if (rest.length > 0 && !isDict(values)) throw new Error("The format has fewer places than values");
  return result;
}

const BRACE_FIELD = /\{\{|\}\}|\{(\w*)(?:\.([\w.]+))?(!r)?(?::([^{}]*))?\}/g;
const BRACE_SPEC =
  /^(?:(?<fill>.)?(?<align>[<>^=]))?(?<sign>[-+ ])?(?<zero>0)?(?<width>\d{1,4})?(?<group>[,_])?(?:\.(?<precision>\d{1,2}))?(?<kind>[sdfeg%xXob])?$/u;

export function formatWithBraces(template: string, args: Value[], keywords: Keywords): string {
  let next = 0;
  return template.replace(BRACE_FIELD, (field, name?: string, path?: string, asRepr?: string, specText = "") => {
    if (name === undefined) return field.charAt(0);
    const named = /^\d*$/.test(name) ? args[name === "" ? next++ : Number(name)] : keywords.get(name);
    const value = named && path ? attributeOf(named, text(path)) : named;
    const spec = BRACE_SPEC.exec(specText)?.groups;
    if (!value || isMissing(value) || !spec) throw new Error(`The format ${field} is unknown, or has no value`);
    const zeros = spec.zero && !spec.align && !isText(value) ? { fill: "0", align: "=" } : {};
    return format(asRepr ? text(repr(value)) : value, { ...spec, ...zeros });
  });
}
