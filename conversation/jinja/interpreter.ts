// The library runs statements and scopes. Expressions get Jinja2's meaning here, and a missing value is an error.
import { Environment, Interpreter } from "@huggingface/jinja";
import { messageOf } from "../../protocol/errors.js";
import { findFilter } from "./filters.js";
import { formatWithPercent } from "./formatting.js";
import { findMethod } from "./methods.js";
import { type Node, TEST_PREFIX, WITH_BLOCK } from "./syntax.js";
import { passes } from "./tests.js";
import {
  contains,
  flag,
  float,
  integer,
  isFloat,
  isList,
  isMissing,
  isText,
  itemsOf,
  type Keywords,
  list,
  numberOf,
  type Operation,
  str,
  text,
  type Value,
} from "./values.js";

// The library's own declarations do not resolve under Node's module rules.
const BaseInterpreter: new (
  environment: unknown,
) => {
  evaluate(node: Node | undefined, environment: unknown): Value;
  evaluateArguments(args: Node[], environment: unknown): [Value[], Keywords];
  applyFilter(operand: Value, filter: Node, environment: unknown): Value;
  evaluateBlock(body: Node[], environment: unknown): Value;
  run(program: Node): Value;
} = Interpreter;

const filterNameOf = (filter: Node | undefined): string => String((filter?.callee ?? filter)?.value);
const evaluated = (value: Value): Node => ({ type: "Evaluated", value });

/** The part of `node` that may name a missing value: a condition, or what `default`, `is` or `or` looks at. */
function optionalPartOf(node: Node): Node | undefined {
  if (node.type === "FilterExpression")
    return /^(default$|d$|is )/.test(filterNameOf(node.filter)) ? node.operand : undefined;
  if (node.type === "BinaryExpression") return node.operator?.value === "or" ? node.left : undefined;
  return node.condition ?? node.test;
}

export function optionalPartsIn(tree: unknown, found: Set<unknown> = new Set()): Set<unknown> {
  if (typeof tree !== "object" || tree === null) return found;
  const part = "type" in tree ? optionalPartOf(tree as Node) : undefined;
  if (part) found.add(part);
  for (const child of tree instanceof Map ? tree.values() : Object.values(tree)) optionalPartsIn(child, found);
  return found;
}

function nameOf(node?: Node): string {
  return node?.type === "MemberExpression" ? `${nameOf(node.object)}.${nameOf(node.property)}` : String(node?.value);
}

/** Resolves to `undefined` where the library already does as Python does. */
function operate(operator: string, left: Value, right: Value): Value | undefined {
  if (operator === "~") return text(str(left) + str(right));
  if (operator === "in" || operator === "not in") return flag(contains(right, left) === (operator === "in"));
  if (/^([<>]=?|[=!]=)$/.test(operator)) return flag(passes(operator, left, right));
  if (operator === "%" && isText(left)) return text(formatWithPercent(left.value, right));
  if (["/", "//", "%"].includes(operator) && right.value === 0) throw new Error("It divides by zero");
  if (operator === "%") {
    const [a, b] = [numberOf(left), numberOf(right)];
    return (isFloat(left) || isFloat(right) ? float : integer)(a % b && a < 0 !== b < 0 ? (a % b) + b : a % b);
  }
  const [repeated, times] = typeof left.value === "number" ? [right, left] : [left, right];
  if (operator !== "*" || !(isText(repeated) || isList(repeated))) return undefined;
  const length = Math.max(0, numberOf(times));
  return isText(repeated)
    ? text(repeated.value.repeat(length))
    : list(Array.from({ length }, () => itemsOf(repeated)).flat());
}

export class JinjaInterpreter extends BaseInterpreter {
  private optionalDepth = 0;

  constructor(
    environment: unknown,
    private readonly optionalParts: Set<unknown>,
  ) {
    super(environment);
  }

  override evaluate(node: Node | undefined, environment: unknown): Value {
    const optional = Number(this.optionalParts.has(node));
    this.optionalDepth += optional;
    const value = (node && this.evaluateAsJinja(node, environment)) ?? super.evaluate(node, environment);
    const isLookup = node?.type === "Identifier" || node?.type === "MemberExpression";
    // The library prints nothing for it, which would send a broken prompt without a word.
    if (isLookup && isMissing(value) && this.optionalDepth === 0) {
      const name = nameOf(node);
      throw new Error(`It has no value for "${name}". Pass it in templateParams, or write {{ ${name} | default("") }}`);
    }
    this.optionalDepth -= optional;
    return value;
  }

  override applyFilter(operand: Value, filter: Node, environment: unknown): Value {
    const name = filterNameOf(filter);
    const [prefix, not] = TEST_PREFIX.exec(name) ?? [];
    const test: Operation = (value, [other]) => flag(passes(name.slice(prefix?.length), value, other) === !not);
    const operation = prefix ? test : findFilter(name);
    return operation
      ? this.apply(name, operation, operand, filter, environment)
      : super.applyFilter(operand, filter, environment);
  }

  private evaluateAsJinja(node: Node, environment: unknown): Value | undefined {
    const { type, operator, callee } = node;
    if (type === "Evaluated") return node.value as Value;
    if (type === "Print") return text(str(this.evaluate(node.operand, environment)));
    if (type === "FilterStatement" && filterNameOf(node.filter) === WITH_BLOCK) return this.inScope(node, environment);
    if (type === "BinaryExpression" && operator && operator.value !== "and" && operator.value !== "or") {
      const [left, right] = [this.evaluate(node.left, environment), this.evaluate(node.right, environment)];
      const rest = { ...node, left: evaluated(left), right: evaluated(right) };
      return operate(operator.value, left, right) ?? super.evaluate(rest, environment);
    }
    if (type !== "CallExpression" || callee?.type !== "MemberExpression" || callee.computed) return undefined;
    const [owner, name] = [this.evaluate(callee.object, environment), String(callee.property?.value)];
    const method = findMethod(owner, name);
    if (method) return this.apply(name, method, owner, node, environment);
    const found = super.evaluate({ ...callee, object: evaluated(owner) }, environment);
    if (isMissing(found)) throw new Error(`There is no method "${name}" that a template can call`);
    return super.evaluate({ ...node, callee: evaluated(found) }, environment);
  }

  private inScope({ filter, body = [] }: Node, environment: unknown): Value {
    const [unnamed, variables] = this.evaluateArguments(filter?.args ?? [], environment);
    if (unnamed.length > 0) throw new Error("Give each value a name of its own, as in {% with a = 1, b = 2 %}");
    const scope = new Environment(environment);
    for (const [name, value] of variables) scope.setVariable(name, value);
    return this.evaluateBlock(body, scope);
  }

  private apply(name: string, operation: Operation, value: Value, { args = [] }: Node, environment: unknown): Value {
    const given = this.evaluateArguments(args, environment);
    try {
      return operation(value, ...given);
    } catch (cause) {
      throw new Error(`"${name}" failed. ${messageOf(cause)}`, { cause });
    }
  }
}
