import { ARGUMENTS, type Fields, type Shape, type Surface } from "./shape.js";

/** Who makes a value: the user's program, Everloop, or either. */
type Flow = "in" | "out" | "either";
type Member = string | Fields;

const OPPOSITE = { in: "out", out: "in", either: "either" } as const;

/** Options that take more than they did, and that a program can also read back from its own assistant. */
const MAY_WIDEN = new Set(["ModelTarget.model", "MemoryOptions.model"]);

/** Everloop makes these and hands them to a program's callbacks, so a new field asks nothing of the program. */
const MADE_BY_EVERLOOP = /^(Tool|Hook)Context\./;

function primitiveOf(leaf: string): string {
  if (/^["`]/.test(leaf)) return "string";
  return /^-?\d/.test(leaf) ? "number" : leaf;
}

function kindOf(member: Member): string {
  if (typeof member !== "string") return "object";
  return primitiveOf(member) === member ? member : `${primitiveOf(member)} literal`;
}

const holds = (wide: Member, narrow: Member): boolean =>
  wide === "unknown" || wide === narrow || (typeof narrow === "string" && wide === primitiveOf(narrow));

const describe = (member: Member): string =>
  typeof member === "string" ? member : `{ ${Object.keys(member).slice(0, 4).join(", ")} }`;

/** An object's fields that have one literal value, such as an event's `type`. */
const tagsOf = (fields: Fields): [string, Shape][] =>
  Object.entries(fields).filter(
    ([name, shape]) => /^".*"$/.test(`${shape}`) && typeof shape === "string" && !name.endsWith("?"),
  );

class Comparison {
  /** The signatures of functions that the user's program writes, such as a tool's `run`. */
  readonly callbacks = new Set<Shape>();
  readonly #results = new Map<Fields, Map<Fields, Partial<Record<Flow, string[]>>>>();
  readonly #names = new Map<Shape, string>();

  constructor(
    readonly before: Surface,
    readonly after: Surface,
    readonly knownCallbacks = new Set<Shape>(),
  ) {
    for (const [name, shape] of Object.entries(before.named)) this.#names.set(shape, name);
  }

  breaks(): string[] {
    const { before, after } = this;
    return [
      ...this.#fields(before.values, after.values, "out", ""),
      ...this.#fields(before.types, after.types, "either", ""),
    ];
  }

  #members(shape: Shape, surface: Surface): Member[] {
    if (Array.isArray(shape)) return shape.flatMap((member) => this.#members(member, surface));
    const named = typeof shape === "string" && shape.startsWith("#") && surface.named[shape.slice(1)];
    return named ? this.#members(named, surface) : [shape];
  }

  #shapes(before: Shape, after: Shape, flow: Flow, path: string): string[] {
    const [old, now] = [this.#members(before, this.before), this.#members(after, this.after)];
    if (flow !== "in" && old.includes("unknown")) return [];
    if (flow === "out" && old.includes("void")) return [];
    const lost = old.flatMap((member) => this.#bestMatch(member, now, flow, path));
    if (flow !== "out" || MAY_WIDEN.has(path) || path.endsWith("()")) return lost;
    // A list of codes or events may grow, but a result that was always text must not become anything else.
    const isExpected = (member: Member): boolean =>
      old.some((one) => holds(one, member) || kindOf(one) === kindOf(member));
    const added = now.filter((member) => !isExpected(member)).map(describe);
    const [oldObjects, newObjects] = [old, now].map((members) => members.filter((one) => typeof one !== "string"));
    const [only, ...others] = oldObjects ?? [];
    const changed =
      only && others.length === 0 ? newObjects?.flatMap((one) => this.#fields(only, one, flow, path)) : [];
    return [...lost, ...(changed ?? []), ...added.map((member) => `${path} can now be ${member}`)];
  }

  #bestMatch(member: Member, candidates: Member[], flow: Flow, path: string): string[] {
    if (candidates.some((candidate) => holds(candidate, member))) return [];
    const gone = [`${path} can no longer be ${describe(member)}`];
    if (typeof member === "string") return gone;
    const tags = tagsOf(member);
    const attempts = candidates
      .filter((candidate) => typeof candidate !== "string")
      .filter((candidate) =>
        tagsOf(candidate).every(([name, tag]) => tags.every((own) => own[0] !== name || own[1] === tag)),
      )
      .map((candidate) => this.#fields(member, candidate, flow, path));
    const tagged = tags.length > 0 ? [`${path} can no longer have ${tags[0]?.join(" ")}`] : gone;
    return attempts.sort((a, b) => a.length - b.length)[0] ?? tagged;
  }

  #fields(before: Fields, after: Fields, given: Flow, path: string): string[] {
    // Only Everloop makes instances of its classes, and only the user's program its callbacks.
    const flow = "(class)" in before ? "out" : given === "out" && this.knownCallbacks.has(before) ? "in" : given;
    if (flow === "in" && ARGUMENTS in before) this.callbacks.add(before);

    const pairs = this.#results.get(before) ?? new Map();
    const results = pairs.get(after) ?? {};
    this.#results.set(before, pairs.set(after, results));
    if (results[flow]) return results[flow];
    // A type that contains itself is taken to hold while it is being compared.
    results[flow] = [];
    results[flow] = [...new Set(this.#eachField(before, after, flow, this.#names.get(before) ?? path))];
    return results[flow];
  }

  *#eachField(before: Fields, after: Fields, flow: Flow, path: string): Generator<string> {
    const pathOf = (name: string): string => (path && /^[\w-]/.test(name) ? `${path}.${name}` : path + name);
    for (const [key, shape] of Object.entries(before)) {
      const name = key.replace(/\?$/, "");
      const now = after[name] ?? after[`${name}?`];
      if (now === undefined) {
        yield `${pathOf(name)} is gone`;
        continue;
      }
      if (flow === "out" && key === name && !(name in after)) yield `${pathOf(name)} can now be missing`;
      yield* this.#shapes(shape, now, name === ARGUMENTS ? OPPOSITE[flow] : flow, pathOf(name));
    }
    if (flow !== "in") return;
    for (const key of Object.keys(after)) {
      if (!key.endsWith("?") && key !== "[key]" && !(key in before) && !MADE_BY_EVERLOOP.test(pathOf(key)))
        yield `${pathOf(key)} is now required`;
    }
  }
}

/** What a program that was written against `before` can no longer do with `after`. Additions are no break. */
export function breakingChanges(before: Surface, after: Surface): string[] {
  const survey = new Comparison(before, before);
  survey.breaks();
  return [...new Set(new Comparison(before, after, survey.callbacks).breaks())];
}
