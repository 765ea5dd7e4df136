// Runs in a thread of documents.ts.
import { decodeText } from "./decode-text.js";
import { cleanText } from "./text.js";

export type DocumentFormat = "pdf" | "html" | "csv" | "markdown" | "text";

export interface DocumentTask {
  bytes: Uint8Array;
  format: DocumentFormat;
}

async function readPdf(bytes: Uint8Array): Promise<string[]> {
  const { extractText, getDocumentProxy } = await import("unpdf");
  const pdf = await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0 }).catch(({ name, message }: Error) => {
    throw new Error(
      name === "PasswordException"
        ? "it has a password; save a copy without one"
        : `it is not a readable PDF (${message}); save it again`,
    );
  });
  const { text: pages } = await extractText(pdf).finally(() => pdf.loadingTask.destroy());
  if (!pages.some((page) => page.trim())) throw new Error("it has no text, as a scan has none; run OCR on it");
  return pages;
}

function readText(bytes: Uint8Array): string {
  const decoded = decodeText(bytes);
  // Some exports leave a stray NUL. Many mean a binary file.
  const text = decoded.replaceAll("\0", "");
  if (text.replaceAll("\uFFFD", "").length < 0.9 * decoded.length) throw new Error("it is not text; save it as UTF-8");
  return text;
}

async function readHtml(bytes: Uint8Array): Promise<string> {
  const { convert } = await import("html-to-text");
  return convert(readText(bytes), {
    wordwrap: false,
    formatters: {
      markdownHeading(element, walk, builder): void {
        builder.openBlock({ leadingLineBreaks: 2 });
        builder.addInline(`${"#".repeat(Number(element.name?.[1]))} `);
        walk(element.children, builder);
        builder.closeBlock({ trailingLineBreaks: 2 });
      },
    },
    selectors: [
      ...[1, 2, 3, 4, 5, 6].map((level) => ({ selector: `h${level}`, format: "markdownHeading" })),
      { selector: "a", options: { ignoreHref: true } },
      { selector: "img", format: "skip" },
      { selector: "table", format: "dataTable", options: { uppercaseHeaderCells: false, maxColumnWidth: Infinity } },
    ],
  });
}

export default async function readDocument({ bytes, format }: DocumentTask): Promise<string[]> {
  const pages = format === "pdf" ? await readPdf(bytes) : [await (format === "html" ? readHtml : readText)(bytes)];
  return pages.map(cleanText);
}
