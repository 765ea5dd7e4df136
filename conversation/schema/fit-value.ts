// Models write JSON, with habits of their own. This reads what they wrote as its schema means it.
import { z } from "zod";
import type { JsonSchema } from "../../protocol/json.js";
import { isLongInteger } from "../exact-json.js";

type Fields = Record<string, unknown>;
type Path = (string | number)[];

/** When text becomes a `Date` or a `bigint`: only if no alternative takes it as it is, or even then. */
export type Natives = "needed" | "preferred";

export interface Fitted {
  /** The same object as was given, if nothing had to change. */
  value: unknown;
  /** An integer that stands where only a number may, and that a number would round. */
  inexact?: { path: Path; digits: string };
}

interface Fit extends Fitted {
  /** How far the value is from the schema's shape: 0 when it fits, 1 when it is of another kind. */
  distance: number;
  changes: number;
}

// A schema may come from anyone, so the walk may take only so many steps for each value.
const SPARE_STEPS = 20_000;
const STEPS_PER_VALUE = 50;
const MOST_STEPS = 1_000_000;
/** A quantity such as 602200000000000000000000. With more digits it may be an id, or one that was rounded on its way. */
const ROUND = /^-?\d{12}0+$/;
/** A field with a fixed value says more about which alternative was meant than any other. */
const WRONG_TAG = 10;
/** A null that an alternative merely tolerates counts a little more than one that another would drop. */
const STRAY_NULL = 1.01;
const dateSchema = z.union([z.iso.datetime({ offset: true }), z.iso.date()]);

function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function listIn(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

function typesOf(value: unknown): string[] {
  if (value === null) return ["null"];
  if (Array.isArray(value)) return ["array"];
  return Number.isInteger(value) ? ["number", "integer"] : [typeof value];
}

/** Only references within the schema are followed. */
export function resolveRef(ref: unknown, root: JsonSchema): unknown {
  if (typeof ref !== "string" || !ref.startsWith("#")) return undefined;
  const keys = ref.split("/").slice(1);
  return keys.reduce<unknown>((node, key) => Object(node)[key.replaceAll("~1", "/").replaceAll("~0", "~")], root);
}

function toNative(value: unknown, native: unknown): Date | bigint | undefined {
  if (native === "date") return dateSchema.safeParse(value).success ? new Date(value as string) : undefined;
  const isWhole = Number.isInteger(value) || (typeof value === "string" && /^-?\d{1,1000}$/.test(value));
  return isWhole ? BigInt(value as string | number) : undefined;
}

function unchanged(value: unknown, distance = 0): Fit {
  return { value, distance, changes: 0 };
}

class Fitter {
  private readonly known = new Map<object, Map<Fields, Fit>>();
  private readonly enums = new Map<unknown[], Set<unknown>>();

  constructor(
    private readonly root: JsonSchema,
    private steps: number,
    private readonly natives: Natives | undefined,
  ) {}

  fit(value: unknown, node: unknown): Fit {
    this.spend(1);
    if (!isFields(node)) return unchanged(value, Number(node === false));
    if (typeof value !== "object" || value === null) return this.fitNode(value, node);
    // Without this, each level of a recursive union would multiply the work.
    const fits = this.known.get(value) ?? new Map<Fields, Fit>();
    const fit = fits.get(node) ?? this.fitNode(value, node);
    this.known.set(value, fits.set(node, fit));
    return fit;
  }

  private spend(steps: number): void {
    this.steps -= steps;
    if (this.steps < 0) throw new RangeError("The schema is too intricate");
  }

  private fitNode(value: unknown, node: Fields): Fit {
    // An earlier part of an intersection has made it so.
    if (value instanceof Date || typeof value === "bigint") return unchanged(value);
    if (value === null && node.nullable === true) return unchanged(value);
    if (this.natives === "needed" && node["x-preprocessed"])
      return new Fitter(this.root, this.steps, undefined).fit(value, node);
    let fit = this.fitOwn(value, node);
    const and = (next: Fit): Fit => ({
      value: next.value,
      inexact: fit.inexact ?? next.inexact,
      distance: Math.max(fit.distance, next.distance),
      changes: fit.changes + next.changes,
    });
    if (node.$ref) this.spend(String(node.$ref).length >> 6);
    if (node.$ref) fit = and(this.fit(fit.value, resolveRef(node.$ref, this.root)));
    for (const part of listIn(node.allOf)) fit = and(this.fit(fit.value, part));
    for (const union of [node.anyOf, node.oneOf].map(listIn))
      if (union.length) fit = and(this.nearest(fit.value, union));
    return fit;
  }

  private nearest(value: unknown, alternatives: unknown[]): Fit {
    let best = unchanged(value, Infinity);
    for (const alternative of alternatives) {
      const fit = this.fit(value, alternative);
      if (fit.distance < best.distance || (fit.distance === best.distance && fit.changes < best.changes)) best = fit;
      if (best.distance === 0 && best.changes === 0 && this.natives !== "preferred") break;
    }
    return best;
  }

  private fitOwn(value: unknown, node: Fields): Fit {
    if (this.natives && node["x-native"]) {
      const native = toNative(value, node["x-native"]);
      const changes = this.natives === "preferred" ? -1 : 1;
      return native === undefined ? unchanged(value, 1) : { value: native, distance: 0, changes };
    }
    const types = [node.type ?? []].flat();
    this.spend(types.length >> 3);
    if (isLongInteger(value) && !types.includes("string") && (types.includes("number") || types.includes("integer"))) {
      if (ROUND.test(value) && Number.isFinite(Number(value))) return { value: Number(value), distance: 0, changes: 1 };
      return { ...unchanged(value, 0.5), inexact: { path: [], digits: value } };
    }
    if (types.length > 0 && !typesOf(value).some((type) => types.includes(type))) return unchanged(value, 1);
    if (Array.isArray(value)) return this.fitItems(value, node);
    return isFields(value) ? this.fitFields(value, node) : unchanged(value, Number(!this.allows(value, node)));
  }

  private allows(scalar: unknown, node: Fields): boolean {
    if ("const" in node) return node.const === scalar;
    if (!Array.isArray(node.enum)) return true;
    if (!this.enums.has(node.enum)) this.enums.set(node.enum, new Set(node.enum));
    return this.enums.get(node.enum)?.has(scalar) === true;
  }

  private fitItems(items: unknown[], node: Fields): Fit {
    const first = listIn(node.prefixItems ?? node.items);
    const rest = Array.isArray(node.items) ? node.additionalItems : node.items;
    const fits = items.map((item, index): [number, Fit] => [index, this.fit(item, first[index] ?? rest)]);
    return joined(items, fits, 0, 0, () => fits.map(([, { value }]) => value));
  }

  private fitFields(fields: Fields, node: Fields): Fit {
    const properties = isFields(node.properties) ? node.properties : {};
    const hasNamedKeys = isFields(node.propertyNames) && "enum" in node.propertyNames;
    const required = new Set(listIn(node.required));
    this.spend(listIn(node.required).length >> 2);
    let misses = [...required].filter((key) => !Object.hasOwn(fields, String(key))).length;
    let [dropped, strays] = [0, 0];
    const fits: [string, Fit][] = [];
    for (const [key, item] of Object.entries(fields)) {
      const isDeclared = Object.hasOwn(properties, key);
      const schema = isDeclared ? properties[key] : node.patternProperties ? true : node.additionalProperties;
      const fit = this.fit(item, schema);
      const isOptional = (isDeclared || hasNamedKeys) && !required.has(key);
      if (item === null && fit.distance > 0 && isOptional) dropped++;
      else fits.push([key, fit]);
      if (item !== null && fit.distance > 0 && isFields(schema) && "const" in schema) misses += WRONG_TAG;
      if (item === null && schema === undefined) strays++;
    }
    const fit = joined(fields, fits, misses, dropped, () =>
      Object.fromEntries(fits.map(([key, { value }]) => [key, value])),
    );
    return { ...fit, changes: fit.changes + strays * STRAY_NULL };
  }
}

function joined(
  whole: object,
  fits: [string | number, Fit][],
  misses: number,
  dropped: number,
  rebuild: () => unknown,
): Fit {
  const total = fits.reduce((sum, [, { distance }]) => sum + distance, misses);
  const changes = fits.reduce((sum, [, fit]) => sum + fit.changes, dropped);
  const isSame = dropped === 0 && fits.every(([key, { value }]) => value === (whole as Fields)[key]);
  const [key = "", { inexact } = unchanged(null)] = fits.find(([, fit]) => fit.inexact) ?? [];
  return {
    value: isSame ? whole : rebuild(),
    inexact: inexact && { ...inexact, path: [key, ...inexact.path] },
    distance: total / (total + 1),
    changes,
  };
}

function sizeOf(value: unknown): number {
  const children = typeof value === "object" && value !== null ? Object.values(value) : [];
  return children.reduce((sum: number, child) => sum + sizeOf(child), 1);
}

/**
 * Reads `null` as "absent" wherever a field may be absent but not null, and a long integer as a number where it must
 * be one. With `natives`, it also follows a schema's `x-native`. Whether the value is valid is not decided here, and
 * no pattern is run. A value that would take too long is left as it is.
 */
export function fitValue(value: unknown, schema: JsonSchema, natives?: Natives): Fitted {
  try {
    const steps = Math.min(SPARE_STEPS + STEPS_PER_VALUE * sizeOf(value), MOST_STEPS);
    return new Fitter(schema, steps, natives).fit(value, schema);
  } catch (error) {
    if (error instanceof RangeError) return { value };
    throw error;
  }
}

export function describeInexact({ path, digits }: NonNullable<Fitted["inexact"]>): string {
  const place = path.length > 0 ? `${path.join(".")}: ` : "";
  return `${place}${digits.slice(0, 50)} is past 2^53, so a number would change it. Do not round it: this field must be made a string`;
}
