import { type DocumentFormat, extractPages } from "../../conversation/documents.js";
import { splitIntoPassages } from "./passages.js";

export interface CitedPassage {
  /** The file and the place in it: "a.md:5-7", "a.pdf, page 3" or "a.csv, row 12". */
  source: string;
  heading: string;
  text: string;
}

/** @throws Error whose message says why the file cannot be searched */
export async function readPassages(file: string, bytes: Uint8Array, format: DocumentFormat): Promise<CitedPassage[]> {
  const pages = await extractPages(bytes, format);
  const [whole = ""] = pages;
  const citedAs = (source: string, part: string): CitedPassage[] =>
    splitIntoPassages(part, format === "html").map(({ heading, text }) => ({ source, heading, text }));
  switch (format) {
    case "pdf":
      return pages.flatMap((page, at) => citedAs(`${file}, page ${at + 1}`, page));
    case "html":
      return citedAs(file, whole);
    case "csv": {
      const { readTableRows } = await import("./table-rows.js");
      return readTableRows(whole).flatMap(({ number, text }) => citedAs(`${file}, row ${number}`, text));
    }
    case "markdown":
    case "text":
      return splitIntoPassages(whole, format === "markdown").map(({ firstLine, lastLine, heading, text }) => ({
        source: `${file}:${firstLine}${lastLine > firstLine ? `-${lastLine}` : ""}`,
        heading,
        text,
      }));
  }
}
