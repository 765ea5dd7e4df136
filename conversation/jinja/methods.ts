// The methods of Python's strings, lists and dicts that templates call, where the library lacks them or differs.
import { pairsOf } from "./filters.js";
import { formatWithBraces } from "./formatting.js";
import { capitalize, strip } from "./text-filters.js";
import {
  equals,
  flag,
  integer,
  isDict,
  isList,
  isText,
  itemsOf,
  list,
  NONE,
  numberOf,
  type Operation,
  str,
  taking,
  text,
  type Value,
} from "./values.js";

const stripping = (ends: Parameters<typeof strip>[2]): Operation =>
  taking({ chars: NONE }, (value, { chars }) => text(strip(str(value), chars, ends)));

const TEXT_METHODS: Record<string, Operation> = {
  format: (value, args, keywords) => text(formatWithBraces(str(value), args, keywords)),
  join: taking({ items: undefined }, (value, { items }) => text(itemsOf(items).map(str).join(str(value)))),
  strip: stripping({ start: true, end: true }),
  lstrip: stripping({ start: true }),
  rstrip: stripping({ end: true }),
  capitalize: taking({}, (value) => text(capitalize(str(value)))),
  title: taking({}, (value) => text(str(value).replace(/\p{L}+/gu, capitalize))),
  splitlines: taking({}, (value) =>
    list(
      str(value)
        .split(/\r\n?|\n/)
        .filter((line, at, all) => line || at < all.length - 1)
        .map(text),
    ),
  ),
  count: taking({ part: undefined }, (value, { part }) => integer(str(value).split(str(part)).length - 1)),
  find: taking({ part: undefined }, (value, { part }) => integer(str(value).indexOf(str(part)))),
  isdigit: taking({}, (value) => flag(/^\d+$/.test(str(value)))),
};

function extend(target: Value, items: Value[]): Value {
  for (const item of [...items]) itemsOf(target).push(item);
  return NONE;
}

const LIST_METHODS: Record<string, Operation> = {
  append: taking({ item: undefined }, (value, { item }) => extend(value, [item])),
  extend: taking({ items: undefined }, (value, { items }) => extend(value, itemsOf(items))),
  count: taking({ item: undefined }, (value, { item }) =>
    integer(itemsOf(value).filter((one) => equals(one, item)).length),
  ),
};

const DICT_METHODS: Record<string, Operation> = {
  items: taking({}, (value) => list(pairsOf(value))),
  update(value, [other], keywords) {
    const entries = [...(other && isDict(other) ? other.value : []), ...keywords];
    if (isDict(value)) for (const [key, item] of entries) value.value.set(key, item);
    return NONE;
  },
  // Of `loop`.
  cycle: (loop, args) => args[numberOf((isDict(loop) && loop.value.get("index0")) || NONE) % args.length] ?? NONE,
};

export function findMethod(owner: Value, name: string): Operation | undefined {
  const methods = isText(owner) ? TEXT_METHODS : isList(owner) ? LIST_METHODS : isDict(owner) ? DICT_METHODS : {};
  // A function that was passed under the same name goes first.
  const isOwn = isDict(owner) && typeof owner.value.get(name)?.value === "function";
  return !isOwn && Object.hasOwn(methods, name) ? methods[name] : undefined;
}
