import { Environment, Interpreter, Template } from "@huggingface/jinja";
import { EverloopError, messageOf } from "../protocol/errors.js";

/** The few fields of the library's syntax tree that are read here. */
interface Node {
  type: string;
  value?: unknown;
  test?: Node;
  condition?: Node;
  operand?: Node;
  filter?: Node;
  callee?: Node;
  left?: Node;
  object?: Node;
  property?: Node;
  operator?: { value: string };
}

interface Value {
  type: string;
  value: unknown;
}

// The library's own declarations do not resolve under Node's module rules.
const BaseInterpreter: new (
  environment: unknown,
) => {
  evaluate(node: Node | undefined, environment: unknown): Value;
  run(program: unknown): Value;
} = Interpreter;

const LONGEST_RANGE = 100_000;

function range(...bounds: number[]): number[] {
  const [start = 0, stop = 0, step = 1] = bounds.length === 1 ? [0, ...bounds] : bounds;
  const length = Math.max(0, Math.ceil((stop - start) / step));
  if (!(length <= LONGEST_RANGE)) throw new Error(`range() is limited to ${LONGEST_RANGE} items`);
  return Array.from({ length }, (_, index) => start + index * step);
}

const GLOBALS = { true: true, false: false, none: null, True: true, False: false, None: null, range };

/** The part of `node` that may name a missing value: a condition, or what `default`, `is` or `or` looks at. */
function optionalPartOf(node: Node): Node | undefined {
  if (node.type === "FilterExpression") {
    return ["default", "d"].includes(String((node.filter?.callee ?? node.filter)?.value)) ? node.operand : undefined;
  }
  if (node.type === "TestExpression") return node.operand;
  if (node.type === "BinaryExpression") return node.operator?.value === "or" ? node.left : undefined;
  return node.condition ?? node.test;
}

function optionalPartsIn(tree: unknown, found: Set<unknown> = new Set()): Set<unknown> {
  if (typeof tree !== "object" || tree === null) return found;
  const part = "type" in tree ? optionalPartOf(tree as Node) : undefined;
  if (part) found.add(part);
  for (const child of tree instanceof Map ? tree.values() : Object.values(tree)) optionalPartsIn(child, found);
  return found;
}

function nameOf(node?: Node): string {
  return node?.type === "MemberExpression" ? `${nameOf(node.object)}.${nameOf(node.property)}` : String(node?.value);
}

/** The library prints nothing for a missing variable, which would send a broken prompt without a word. */
class StrictInterpreter extends BaseInterpreter {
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
    const value = super.evaluate(node, environment);
    const isLookup = node?.type === "Identifier" || node?.type === "MemberExpression";
    if (isLookup && value.type === "UndefinedValue" && this.optionalDepth === 0) {
      const name = nameOf(node);
      throw new Error(`It has no value for "${name}". Pass it in templateParams, or write {{ ${name} | default("") }}`);
    }
    this.optionalDepth -= optional;
    return value;
  }
}

export type Render = (params: Record<string, unknown>) => string;

/**
 * Compiles Jinja source. Values are only ever printed, never compiled. `what` names the template in errors.
 * @throws EverloopError `INVALID_TEMPLATE`, here for bad syntax and from the result for a missing variable.
 */
export function compileTemplate(source: string, what: string): Render {
  const explained = <T>(work: () => T): T => {
    try {
      return work();
    } catch (cause) {
      throw new EverloopError("INVALID_TEMPLATE", `${what} cannot be rendered. ${messageOf(cause)}.`, { cause });
    }
  };
  const { parsed } = explained(() => new Template(source.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n")));
  const optionalParts = optionalPartsIn(parsed);
  return (params) =>
    explained(() => {
      const globals = new Environment();
      for (const [name, value] of Object.entries(GLOBALS)) globals.set(name, value);
      const environment = new Environment(globals);
      for (const [name, value] of Object.entries(params)) environment.set(name, value);
      return String(new StrictInterpreter(environment, optionalParts).run(parsed).value);
    });
}
