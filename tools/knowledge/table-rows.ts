import Papa from "papaparse";

export interface TableRow {
  /** From 1, as a spreadsheet numbers it. */
  number: number;
  /** Each cell behind its column's name, so that the row makes sense alone. */
  text: string;
}

const ROWS_BEFORE_HEADER = 20;
// Excel's own way to name the delimiter.
const DELIMITER_LINE = /^sep=(.)\n/i;

const filled = (cells: string[]): number => cells.filter((cell) => cell.trim()).length;

/** The library looks only at the first rows, and a title there would hide the delimiter from it. */
function delimiterOf(text: string): string {
  const widthWith = (delimiter: string): number => {
    const { data } = Papa.parse<string[]>(text, { delimiter, preview: 100, skipEmptyLines: "greedy" });
    return data.map((cells) => cells.length).sort((a, b) => a - b)[Math.floor(data.length / 2)] ?? 0;
  };
  return ["\t", ";", ",", "|"].reduce((best, next) => (widthWith(next) > widthWith(best) ? next : best));
}

/** @throws Error when a quote is never closed, since the rest of the file would read as one cell */
export function readTableRows(source: string): TableRow[] {
  const lines = source.replace(/\r\n?/g, "\n");
  const text = lines.replace(DELIMITER_LINE, "");
  const delimiter = DELIMITER_LINE.exec(lines)?.[1] ?? delimiterOf(text);
  const { data, errors } = Papa.parse<string[]>(text, { delimiter, newline: "\n" });
  const unclosed = errors.find(({ code }) => code === "MissingQuotes");
  if (unclosed) throw new Error(`a quote in row ${(unclosed.row ?? 0) + 1} is never closed; close it or double it`);

  // A title above the header fills fewer cells than the table does.
  const widths = data.slice(0, ROWS_BEFORE_HEADER).map(filled);
  const headerAt = widths.findIndex((width) => width > Math.max(...widths) / 2);
  const header = data[headerAt] ?? [];
  const hasRows = data.slice(headerAt + 1).some(filled);
  return data.flatMap((cells, at) => {
    const named = cells.flatMap((cell, column) => {
      const name = at > headerAt ? header[column]?.trim() : "";
      return cell.trim() ? [name ? `${name}: ${cell.trim()}` : cell.trim()] : [];
    });
    return named.length === 0 || (at === headerAt && hasRows) ? [] : [{ number: at + 1, text: named.join("; ") }];
  });
}
