// Jinja2's filters on lists and dicts, and the table of all.
import { passes } from "./tests.js";
import { TEXT_FILTERS } from "./text-filters.js";
import {
  attributeOf,
  compare,
  equals,
  flag,
  float,
  integer,
  isDict,
  isFloat,
  isMissing,
  isNone,
  isText,
  isTrue,
  itemsOf,
  list,
  NONE,
  numberOf,
  type Operation,
  pair,
  repr,
  str,
  taking,
  text,
  UNDEFINED,
  type Value,
} from "./values.js";

const FALSE = flag(false);
const BY_KEY = { case_sensitive: FALSE, attribute: NONE };

function required(item: Value, path: Value): Value {
  const value = attributeOf(item, path);
  if (isMissing(value) && !isNone(path)) throw new Error(`An item has no value for "${str(path)}"`);
  return value;
}

function keyOf(item: Value, { case_sensitive, attribute }: Record<keyof typeof BY_KEY, Value>): Value {
  const paths = isNone(attribute) ? [attribute] : str(attribute).split(",").map(text);
  const keys = paths.map((path) => required(item, path));
  return list(keys.map((key) => (isText(key) && !isTrue(case_sensitive) ? text(key.value.toLowerCase()) : key)));
}

function sorted(items: Value[], by: Parameters<typeof keyOf>[1], reverse: Value = FALSE): Value[] {
  return items.toSorted((a, b) => compare(keyOf(a, by), keyOf(b, by)) * (isTrue(reverse) ? -1 : 1));
}

export function pairsOf(value: Value): Value[] {
  return isDict(value) ? [...value.value].map(([key, item]) => pair(text(key), item)) : [];
}

function selecting(wanted: boolean, byAttribute: boolean): Operation {
  return (value, args) => {
    const [path = NONE, test, other] = byAttribute ? args : [NONE, ...args];
    const holds = (item: Value): boolean => (test ? passes(str(test), item, other) : isTrue(item));
    return list(itemsOf(value).filter((item) => holds(attributeOf(item, path)) === wanted));
  };
}

const length = taking({}, (value) => integer(itemsOf(value).length));
const orDefault = taking({ default_value: text(""), boolean: FALSE }, (value, args) =>
  isMissing(value) || (isTrue(args.boolean) && !isTrue(value)) ? args.default_value : value,
);

const FILTERS: Record<string, Operation> = {
  ...TEXT_FILTERS,
  length,
  count: length,
  default: orDefault,
  d: orDefault,
  list: taking({}, (value) => list([...itemsOf(value)])),
  items: taking({}, (value) => list(pairsOf(value))),
  first: taking({}, (value) => itemsOf(value)[0] ?? UNDEFINED),
  last: taking({}, (value) => itemsOf(value).at(-1) ?? UNDEFINED),
  reverse: taking({}, (value) =>
    isText(value) ? text([...value.value].reverse().join("")) : list(itemsOf(value).toReversed()),
  ),
  // Earlier releases named the first argument `separator`.
  join: taking({ d: text(""), attribute: NONE, separator: NONE }, (value, { d, attribute, separator }) =>
    text(
      itemsOf(value)
        .map((item) => str(required(item, attribute)))
        .join(str(isText(separator) ? separator : d)),
    ),
  ),
  sum: taking({ attribute: NONE, start: integer(0) }, (value, { attribute, start }) => {
    const terms = [start, ...itemsOf(value).map((item) => required(item, attribute))];
    return (terms.some(isFloat) ? float : integer)(terms.reduce((total, term) => total + numberOf(term), 0));
  }),
  sort: taking({ reverse: FALSE, ...BY_KEY }, (value, args) => {
    const items = itemsOf(value);
    // An optional field that no item has leaves their order as it is.
    const hasKeys =
      items.some((item) => !isMissing(attributeOf(item, args.attribute))) || str(args.attribute).includes(",");
    return list(hasKeys ? sorted(items, args, args.reverse) : [...items]);
  }),
  min: taking(BY_KEY, (value, by) => sorted(itemsOf(value), by)[0] ?? UNDEFINED),
  max: taking(BY_KEY, (value, by) => sorted(itemsOf(value), by, flag(true))[0] ?? UNDEFINED),
  dictsort: taking({ case_sensitive: FALSE, by: text("key"), reverse: FALSE }, (value, args) =>
    list(sorted(pairsOf(value), { ...args, attribute: integer(Number(args.by.value === "value")) }, args.reverse)),
  ),
  unique: taking(BY_KEY, (value, by) => {
    const firsts = new Map<string, Value>();
    for (const item of itemsOf(value)) if (!firsts.has(repr(keyOf(item, by)))) firsts.set(repr(keyOf(item, by)), item);
    return list([...firsts.values()]);
  }),
  groupby: taking({ attribute: undefined, case_sensitive: FALSE }, (value, by) => {
    const groups: [Value, ...Value[]][] = [];
    for (const item of sorted(itemsOf(value), by)) {
      const last = groups.at(-1);
      if (last && equals(keyOf(last[0], by), keyOf(item, by))) last.push(item);
      else groups.push([item]);
    }
    return list(groups.map((items) => groupOf(attributeOf(items[0], by.attribute), list(items))));
  }),
  batch: taking({ linecount: undefined, fill_with: NONE }, (value, { linecount, fill_with }) => {
    const [items, size] = [itemsOf(value), Math.max(1, numberOf(linecount))];
    const rows = Array.from({ length: Math.ceil(items.length / size) }, (_, row) =>
      items.slice(row * size, (row + 1) * size),
    );
    const last = rows.at(-1) ?? [];
    while (!isNone(fill_with) && last.length < size) last.push(fill_with);
    return list(rows.map(list));
  }),
  select: selecting(true, false),
  reject: selecting(false, false),
  selectattr: selecting(true, true),
  rejectattr: selecting(false, true),
  map(value, [name = NONE, ...args], keywords) {
    const [path, fallback] = [keywords.get("attribute"), keywords.get("default")];
    const change = (item: Value): Value => {
      if (!path) return (findFilter(str(name)) ?? unknownFilter(name))(item, args, keywords);
      return fallback && isMissing(attributeOf(item, path)) ? fallback : attributeOf(item, path);
    };
    return list(itemsOf(value).map(change));
  },
};

/** It unpacks as a pair, and also has these two attributes. */
function groupOf(grouper: Value, items: Value): Value {
  const builtins = new Map(Object.entries({ grouper, list: items }));
  return Object.defineProperty(pair(grouper, items), "builtins", { value: builtins });
}

function unknownFilter(name: Value): never {
  throw new Error(`There is no filter named "${str(name)}" that map can use`);
}

export function findFilter(name: string): Operation | undefined {
  return Object.hasOwn(FILTERS, name) ? FILTERS[name] : undefined;
}
