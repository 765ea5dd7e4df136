// JSON.parse rounds an integer past 2^53, which turns one id into another. Here such an integer arrives as its digits.

const LONG_NUMBER = /\d{16}|\d[eE]\+?\d{3}/;
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;
const LONG_INTEGER = /^(-?\d{16,})(?:\.0+)?$/;

/** Whether the number nearest to a long integer is written with the same digits again, as 6e23 is. */
export function survivesAsNumber(digits: string): boolean {
  const [mantissa = "", exponent = "0"] = Number(digits).toExponential().split("e");
  return mantissa.replace(".", "").padEnd(Number(exponent) + (digits.startsWith("-") ? 2 : 1), "0") === digits;
}

export function isLongInteger(value: unknown): value is string {
  return typeof value === "string" && /^-?[1-9]\d{15,}$/.test(value) && !Number.isSafeInteger(Number(value));
}

function exactLiteral(literal: string): string {
  if (!Number.isFinite(Number(literal))) return `"${literal}"`;
  const digits = LONG_INTEGER.exec(literal)?.[1];
  const isExact = !digits || (survivesAsNumber(digits) && BigInt(Number(digits)) === BigInt(digits));
  return isExact ? literal : `"${digits}"`;
}

/** Like `JSON.parse`, but an integer that a number cannot hold becomes a string. @throws SyntaxError */
export function parseExact(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (!LONG_NUMBER.test(text)) return value;
  let inString = false;
  const quoted = text.replace(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    return inString || token === '"' ? token : exactLiteral(token);
  });
  return quoted === text ? value : JSON.parse(quoted);
}
