/** A parameter as plain data. Like JSON, it asks a value such as a date or a URL for its own form. */
export function toTemplateData(given: unknown): unknown {
  if (typeof given === "bigint") return Number.isSafeInteger(Number(given)) ? Number(given) : String(given);
  if (typeof given === "function") return (...args: unknown[]) => toTemplateData(given(...args));
  if (typeof given !== "object" || given === null) return given;
  if ("toJSON" in given && typeof given.toJSON === "function") return toTemplateData(given.toJSON());
  if (Array.isArray(given) || given instanceof Set) return [...given].map(toTemplateData);
  const entries = given instanceof Map ? [...given] : Object.entries(given);
  return Object.fromEntries(entries.map(([key, item]) => [key, toTemplateData(item)]));
}
