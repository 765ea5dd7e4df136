import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { knowledgeTool } from "everloop/tools";
import iconv from "iconv-lite";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/database.js";
import { pdfOf } from "../support/pdf.js";
import { call } from "./call.js";

const HANDBOOK = `# Handbook

## Leave

Staff get 25 days of holiday.

Unused days expire in March.

## Expenses

\`\`\`sh
# not a heading
\`\`\`
A café lunch is refunded up to €15.
`;

function library(files: Record<string, string | Buffer>) {
  const folder = temporaryFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  const tool = knowledgeTool({ folder });
  const search = (query: string): Promise<{ passages: { source: string; text: string }[] }> => call(tool, { query });
  const sources = async (query: string) => (await search(query)).passages.map(({ source }) => source);
  return { folder, search, sources };
}

test("the best passage comes first, cited by file, lines and headings", async () => {
  const { search } = library({ "hr/handbook.md": HANDBOOK, "notes.txt": "The office closes on some days." });

  expect((await search("When is my unused holiday expiring?")).passages[0]).toEqual({
    source: "hr/handbook.md:5-7",
    heading: "Handbook > Leave",
    text: "Staff get 25 days of holiday.\n\nUnused days expire in March.",
  });
});

const utf16 = Buffer.from(`\uFEFF${HANDBOOK}`, "utf16le");
test.each([
  ["a byte order mark", `\uFEFF${HANDBOOK}`],
  ["CRLF", HANDBOOK.replaceAll("\n", "\r\n")],
  ["CR", HANDBOOK.replaceAll("\n", "\r")],
  ["a stray NUL", `${HANDBOOK}\0`],
  ["UTF-16 LE", utf16],
  ["UTF-16 BE", Buffer.from(utf16).swap16()],
  ["Windows-1252", Buffer.from(HANDBOOK.replace("€", "\x80"), "latin1")],
  ["underlined headings", HANDBOOK.replace("# Handbook\n", "Handbook\n===").replace("## Expenses\n", "Expenses\n---")],
])("a file saved with %s reads like a clean one", async (_form, content) => {
  expect((await library({ "Handbook.MD": content }).search("CAFE")).passages).toEqual([
    {
      source: "Handbook.MD:11-14",
      heading: "Handbook > Expenses",
      text: "```sh\n# not a heading\n```\nA café lunch is refunded up to €15.",
    },
  ]);
});

test("words are found in other scripts", async () => {
  const { sources } = library({ "ja.txt": "有給休暇は年間二十五日です。", "ru.txt": "Отпуск длится 25 дней." });

  expect(await sources("休暇")).toEqual(["ja.txt:1"]);
  expect(await sources("ОТПУСК")).toEqual(["ru.txt:1"]);
});

test("a search sees files that were added, changed or removed since the last one", async () => {
  const { folder, sources, search } = library({ "a.md": "walrus", "b.md": "walrus" });
  expect(await sources("walrus")).toHaveLength(2);

  rmSync(join(folder, "a.md"));
  writeFileSync(join(folder, "b.md"), "narwhal");
  expect(await search("walrus")).toEqual({ passages: [], hint: expect.stringContaining("other words") });
  writeFileSync(join(folder, "c.md"), "\nwalrus");
  expect(await sources("walrus")).toEqual(["c.md:2"]);
});

test("a document with no line breaks is cut into passages", async () => {
  const { passages } = await library({ "one.txt": `${"filler ".repeat(5000)}walrus ${"filler ".repeat(5000)}` }).search(
    "walrus",
  );

  expect(passages).toEqual([{ source: "one.txt:1", heading: "", text: expect.stringContaining("walrus") }]);
  expect(passages[0]?.text.length).toBeLessThanOrEqual(2000);
});

test("hidden files and links stay out, and a file that cannot be read is named", async () => {
  const outside = library({ "secret.md": "walrus" });
  const { folder, search } = library({ ".private/a.md": "walrus", "b.env": "walrus", "c.txt": Buffer.from([1, 0, 2]) });
  symlinkSync(join(outside.folder, "secret.md"), join(folder, "link.md"));

  expect(await search("walrus")).toMatchObject({
    passages: [],
    notSearched: [
      "c.txt: it is not text; save it as UTF-8",
      expect.stringMatching(/^link.md: it is a link/),
      expect.stringMatching(/^b.env: this kind of file is not read/),
    ],
  });
});

test("a folder that does not exist is refused when the tool is made", () => {
  expect(() => knowledgeTool({ folder: join(temporaryFolder(), "typo") })).toThrow(/typo is not a folder/);
});

test("files in legacy encodings are read as they were written", async () => {
  const texts = {
    gbk: ["员工每年享有十五天带薪年假。", "年假"],
    big5: ["員工的薪資於每月五日發放，遇假日則提前。", "薪資"],
    shift_jis: ["有給休暇は年間二十五日です。", "休暇"],
    "euc-kr": ["연차 휴가는 매년 십오일입니다.", "연차"],
    win1251: ["Отпуск длится двадцать пять дней.", "отпуск"],
    win1250: ["Urlop wynosi dwadzieścia sześć dni, a zaległy przepada.", "urlop"],
  };
  const files = Object.entries(texts).map(([encoding, [text]]) => [`${encoding}.txt`, iconv.encode(text, encoding)]);
  const { search } = library(Object.fromEntries(files));

  for (const [text, word] of Object.values(texts)) expect((await search(word)).passages[0]?.text).toBe(text);
});

test("UTF-8 is recognised however late its first accent comes", async () => {
  const { search } = library({ "long.txt": `${"plain words\n\n".repeat(30_000)}A café walrus` });

  expect((await search("walrus")).passages[0]?.text).toContain("A café walrus");
});

test("a PDF is cited by page, and one that is scanned or broken is named", async () => {
  const { search } = library({
    "terms.PDF": pdfOf("Welcome.", "Refunds take five days."),
    "scan.pdf": pdfOf(""),
    "torn.pdf": "%PDF-1.4 and no more",
  });

  expect(await search("refund")).toEqual({
    passages: [{ source: "terms.PDF, page 2", heading: "", text: "Refunds take five days." }],
    notSearched: [
      expect.stringMatching(/^scan.pdf: it has no text/),
      expect.stringMatching(/^torn.pdf: it is not a readable PDF/),
    ],
  });
});

test("a web page is searched by what a reader sees of it", async () => {
  const { search, sources } = library({
    "faq.html": `<html><head><style>.walrus {}</style></head><body><script>walrus()</script><h1>FAQ</h1>
      <h2>Fees &amp; refunds</h2><p>A <a href="/walrus">caf&eacute;</a> lunch costs &euro;15.</p>
      <table><tr><th>Plan</th><th>Price</th></tr><tr><td>Gold</td><td>9</td></tr></table></body></html>`,
  });

  expect((await search("cafe")).passages).toEqual([
    {
      source: "faq.html",
      heading: "FAQ > Fees & refunds",
      text: expect.stringMatching(/^A café lunch costs €15\.\s+Plan +Price\nGold +9$/),
    },
  ]);
  expect(await sources("walrus")).toEqual([]);
});

test.each([
  ["commas", 'item,price,note\nKettle,9,\nLamp,"12,50","Says ""hi"""\n', 3],
  ["semicolons and CRLF", 'item;price;note\r\nKettle;9;\r\nLamp;12,50;"Says ""hi"""\r\n', 3],
  ["tabs", 'item\tprice\tnote\nKettle\t9\t\nLamp\t12,50\t"Says ""hi"""', 3],
  ["Excel's sep line", 'sep=;\nitem;price;note\nKettle;9;\nLamp;12,50;"Says ""hi"""', 3],
  ["a title and empty rows", 'Prices, 2026\n\nitem;price;note\n;;\nKettle;9;\nLamp;12,50;"Says ""hi"""', 6],
])("a table with %s gives each row with its columns' names", async (_form, content, row) => {
  expect((await library({ "prices.csv": content }).search("lamp")).passages).toEqual([
    { source: `prices.csv, row ${row}`, heading: "", text: 'item: Lamp; price: 12,50; note: Says "hi"' },
  ]);
});

test("however many files are not searched, each is named or counted, documents first", async () => {
  const images = Array.from({ length: 30 }, (_, n) => [`${n}.png`, ""]);
  const { notSearched } = await library({ ...Object.fromEntries(images), "z.csv": 'a,b\n1,"2' }).search("a");

  expect(notSearched).toHaveLength(21);
  expect(notSearched[0]).toMatch(/^z.csv: a quote in row 2 is never closed/);
  expect(notSearched[20]).toBe("More files: 11 .png");
});
