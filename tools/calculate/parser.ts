import type { Decimal } from "decimal.js";
import { ToolError } from "../../assistant/index.js";
import { add, CONSTANTS, Exact, FUNCTIONS, factorial, inRange, remainder } from "./functions.js";

const TOKEN = /(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|[a-z][a-z0-9]*|\S/gu;
const SPELLINGS: [RegExp, string][] = [
  [/\*\*/g, "^"],
  [/[×·⋅]/g, "*"],
  [/[÷⁄]/g, "/"],
  [/[−–]/g, "-"],
  [/π/g, " pi "],
  [/\bmath\./g, ""],
];

function tokenize(expression: string): string[] {
  // NFKC alone would turn 2³ into 23 and 1½ into 11/2.
  const plain = expression
    .replace(/[⁻⁰¹²³⁴-⁹]+/g, "^($&)")
    .replace(/(\d*) ?([¼-¾⅐-⅞])/g, "(0$1+$2)")
    .normalize("NFKC")
    .toLowerCase();
  return SPELLINGS.reduce((text, [from, to]) => text.replace(from, to), plain).match(TOKEN) ?? [];
}

/** Recursive descent, one method for each level of precedence, from the loosest to the tightest. */
class Parser {
  private index = 0;

  constructor(private readonly tokens: string[]) {}

  whole(): Decimal {
    const value = this.sum();
    if (this.next !== undefined) throw this.unexpected("an operator such as *");
    return value;
  }

  private sum(): Decimal {
    let value = this.product();
    for (let sign = this.take("+", "-"); sign; sign = this.take("+", "-")) {
      value = inRange(add(value, sign === "+" ? this.product() : this.product().neg()), `"${sign}"`);
    }
    return value;
  }

  private product(): Decimal {
    let value = this.signed();
    for (let sign = this.take("*", "/", "%"); sign; sign = this.take("*", "/", "%")) {
      // "10% + 5" would otherwise be read, silently, as the remainder of 10 by +5.
      if (sign === "%" && (this.next === "of" || !/^[\w.(]/.test(this.next ?? ""))) {
        throw new ToolError('"%" is the remainder, as in 17 % 5. Write a percentage as a fraction: 15% is 0.15.');
      }
      const right = this.signed();
      value = inRange(
        sign === "*" ? value.times(right) : sign === "/" ? value.div(right) : remainder(value, right),
        `"${sign}"`,
      );
    }
    return value;
  }

  private signed(): Decimal {
    if (this.take("-")) return this.signed().neg();
    if (this.take("+")) return this.signed();
    if (this.take("√")) return inRange(this.signed().sqrt(), "sqrt");
    return this.power();
  }

  private power(): Decimal {
    const atom = this.atom();
    const base = this.take("!") ? inRange(factorial(atom), '"!"') : atom;
    return this.take("^") ? inRange(base.pow(this.signed()), '"^"') : base;
  }

  private atom(): Decimal {
    if (this.take("(")) return this.closed(this.sum());
    const token = this.next ?? "";
    if (!/^(\.?\d|[a-z])/.test(token)) throw this.unexpected("a number");
    this.index++;
    if (/^[\d.]/.test(token)) return inRange(new Exact(token), token);
    return CONSTANTS.get(token) ?? this.call(token);
  }

  private call(name: string): Decimal {
    const known = FUNCTIONS.get(name);
    if (!known) {
      throw new ToolError(`"${name}" is unknown. Use: ${[...CONSTANTS.keys(), ...FUNCTIONS.keys()].join(", ")}.`);
    }
    if (!this.take("(")) throw this.unexpected(`"(" after ${name}`);
    const values: [Decimal, ...Decimal[]] = [this.sum()];
    while (this.take(",")) values.push(this.sum());
    const [least, most] = known.arity;
    if (values.length < least || values.length > most) {
      const hint = name === "log" ? " Use ln(x), log10(x) or log(x, base)." : "";
      throw new ToolError(
        `${name} takes ${least === most ? least : `${least} or ${most}`}, not ${values.length}, arguments.${hint}`,
      );
    }
    return this.closed(inRange(known.apply(...values), name));
  }

  private closed(value: Decimal): Decimal {
    if (!this.take(")")) throw this.unexpected('")"');
    return value;
  }

  private get next(): string | undefined {
    return this.tokens[this.index];
  }

  private take(...wanted: string[]): string | undefined {
    return wanted.includes(this.next ?? "") ? this.tokens[this.index++] : undefined;
  }

  private unexpected(wanted: string): ToolError {
    const found = this.next === undefined ? "the end" : `"${this.next}"`;
    const hint = this.next === "," ? " Write numbers as 1234.5, with no comma." : "";
    return new ToolError(`Expected ${wanted}, but found ${found}.${hint}`);
  }
}

/** @throws ToolError that says what is wrong with the expression */
export function evaluate(expression: string): Decimal {
  return new Parser(tokenize(expression)).whole();
}
