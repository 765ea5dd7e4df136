/** Runs inside QuickJS before the model's program. It installs `console`, and returns the function that shows a value. */
export const PRELUDE = `(print) => {
  function show(value, parents) {
    if (typeof value === "string") return parents.length ? JSON.stringify(value) : value;
    if (typeof value === "function") return "[Function " + (value.name || "anonymous") + "]";
    if (typeof value !== "object" || value === null || value instanceof RegExp) return String(value);
    if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
    if (value instanceof Error) return [value, ...String(value.stack ?? "").split("\\n", 5)].join("\\n").trimEnd();
    if (parents.includes(value)) return "[Circular]";
    const inner = (item) => show(item, [...parents, value]);
    if (value instanceof Map) return "Map {" + [...value].map((pair) => pair.map(inner).join(" => ")).join(", ") + "}";
    if (value instanceof Set) return "Set {" + [...value].map(inner).join(", ") + "}";
    if (Array.isArray(value) || ArrayBuffer.isView(value)) return "[" + Array.from(value, inner).join(", ") + "]";
    return "{" + Object.entries(value).map(([key, item]) => inner(key) + ": " + inner(item)).join(", ") + "}";
  }
  const log = (...values) => print(values.map((value) => show(value, [])).join(" "));
  globalThis.console = { log, info: log, warn: log, error: log, debug: log, table: log, dir: log };
  console.assert = (holds, ...values) => { if (!holds) log("Assertion failed:", ...values); };
  return (value) => show(value, []);
}`;
