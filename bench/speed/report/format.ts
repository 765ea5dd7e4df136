/** A figure that was not measured is undefined, NaN or, once stored, null. */
export type Figure = number | null | undefined;

export function isMeasured(value: Figure): value is number {
  return Number.isFinite(value);
}

export function figure(value: Figure, unit = ""): string {
  if (!isMeasured(value)) return "";
  return value.toLocaleString("en", { maximumFractionDigits: Math.abs(value) < 20 ? 1 : 0 }) + unit;
}

export function bytes(value: Figure): string {
  if (!isMeasured(value)) return "";
  return value < 1e6 ? figure(value / 1e3, " KB") : figure(value / 1e6, " MB");
}

export function divide(part: Figure, whole: Figure): Figure {
  return isMeasured(part) && isMeasured(whole) ? part / whole : undefined;
}

export function ratio(value: Figure): string {
  return isMeasured(value) ? `${value.toFixed(2)}×` : "";
}

export function table(head: string[], rows: string[][]): string {
  if (rows.length === 0) return "";
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [line(head), `|${"---|".repeat(head.length)}`, ...rows.map(line)].join("\n");
}
