import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { knowledgeTool } from "everloop/tools";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/database.js";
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
    notSearched: ["c.txt: it is not text; save it as UTF-8"],
  });
});

test("a folder that does not exist is refused when the tool is made", () => {
  expect(() => knowledgeTool({ folder: join(temporaryFolder(), "typo") })).toThrow(/typo is not a folder/);
});
