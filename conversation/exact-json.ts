// JSON.parse rounds an integer past 2^53, which turns one id into another. Here such an integer arrives as its digits.

const LONG_NUMBER = /\d{16}|\d[eE]\+?\d{3}/;
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;
const LONG_INTEGER = /^(-?\d{16,})(?:\.0+)?$/;

/** Digits, as `parseExact` gives them. Anything longer is no finite number. */
export function isLongInteger(value: unknown): value is string {
  return typeof value === "string" && /^-?[1-9]\d{15,308}$/.test(value) && !Number.isSafeInteger(Number(value));
}

function exactLiteral(literal: string): string {
  if (!Number.isFinite(Number(literal))) return `"${literal}"`;
  const digits = LONG_INTEGER.exec(literal)?.[1];
  const isExact = !digits || (String(Number(digits)) === digits && BigInt(Number(digits)) === BigInt(digits));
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
