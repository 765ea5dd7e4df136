import type { Decimal } from "decimal.js";
import { z } from "zod";
import { defineTool } from "../../assistant/index.js";
import { FUNCTIONS, TRUSTED_DIGITS } from "./functions.js";
import { evaluate } from "./parser.js";

const SHOWN_DIGITS = 30;

function format(value: Decimal): string {
  if (value.isInteger() && value.e < TRUSTED_DIGITS) return value.toFixed();
  return value.toSignificantDigits(SHOWN_DIGITS).toString();
}

export const calculate = defineTool({
  name: "calculate",
  sideEffects: false,
  description:
    "Evaluate arithmetic in decimals, to 30 digits. Operators: + - * / ^ ! and % (remainder). Constants: pi, e. " +
    `Functions: ${[...FUNCTIONS.keys()].join(", ")}. Angles are in radians, and log takes (x, base).`,
  input: z.object({ expression: z.string().max(1000).describe("For example: round(1200 * 1.05^10, 2)") }),
  run: ({ expression }) => format(evaluate(expression)),
});
