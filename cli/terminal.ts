// All output passes through here, so that no model, tool or user can send the terminal a command.
import { styleText } from "node:util";

type Style = Parameters<typeof styleText>[0];

/** Control characters other than line feed and tab, and those that reorder the text around them. */
const UNSAFE = /[^\P{Cc}\n\t]|[\u202A-\u202E\u2066-\u2069]/gu;

/** Shows each as its JSON escape, so JSON text keeps its value. */
export function harmless(text: string): string {
  return text.replace(UNSAFE, (character) =>
    character === "\r" ? "" : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function write(stream: NodeJS.WriteStream, text: string, style?: Style): void {
  const coloured = style && stream.isTTY && stream.hasColors();
  stream.write(coloured ? styleText(style, harmless(text)) : harmless(text));
}

/** A line of the command's result. */
export function print(line: string, style?: Style): void {
  write(process.stdout, `${line}\n`, style);
}

/** A line about the command's work, kept out of a pipe. */
export function note(line: string, style: Style = "dim"): void {
  write(process.stderr, `${line}\n`, style);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, 2));
}

/** Prints what `printJson` would of the list, an item at a time. */
export async function printJsonList(items: AsyncIterable<unknown>): Promise<void> {
  let opening = "[";
  for await (const item of items) {
    write(process.stdout, `${opening}${JSON.stringify([item], null, 2).slice(1, -2)}`);
    opening = ",";
  }
  print(opening === "[" ? "[]" : "\n]");
}

export function oneLine(text: string): string {
  return text.replace(/\s+/g, " ").trim();
}

export function printTable(rows: string[][]): void {
  const cells = rows.map((row) => row.map((cell) => harmless(oneLine(cell))));
  const widths = cells.reduce<number[]>((most, row) => row.map((cell, at) => Math.max(cell.length, most[at] ?? 0)), []);
  for (const row of cells)
    print(
      row
        .map((cell, at) => cell.padEnd(widths[at] ?? 0))
        .join("  ")
        .trimEnd(),
    );
}
