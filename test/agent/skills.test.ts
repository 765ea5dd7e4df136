import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { calls, runTool } from "everloop/testing";
import { skillTools } from "everloop/tools";
import { expect, test, vi } from "vitest";
import { startApp, uniqueId } from "../support/app.js";
import { dialects, temporaryFolder } from "../support/database.js";
import { call, toolError } from "../tools/call.js";

function folderOf(files) {
  const root = temporaryFolder();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

const skill = (name, body = "Do it.") => `---\nname: ${name}\ndescription: For ${name}.\n---\n${body}\n`;

test.for(dialects)(
  "a skill is only named until it is loaded, and then outlasts summaries and a fork, on %s",
  async (dialect) => {
    const body = "Always round to whole euros. ".repeat(40).trim();
    const folder = folderOf({ "report/SKILL.md": skill("report", body), "other/SKILL.md": skill("other", "Unused.") });
    const app = await startApp({
      dialect,
      model: ({ userText, step }) =>
        userText === "Load" && step < 2 ? calls("load_skill", { name: "report" }) : "Fine.",
      assistant: { systemMessage: "Be brief.", tools: skillTools({ folder }), toolSearch: true, contextTokens: 3000 },
    });
    const session = await app.session();
    await session.processMessage("Load");
    for (const word of ["one ", "two ", "six "]) await session.processMessage(word.repeat(1000));
    await (await session.fork(uniqueId())).processMessage("And now?");

    const { requests } = app.model;
    expect(requests[0].messages[0].content).toMatch(
      /^Be brief.\n\nYou have these skills.*\n- other: For other.\n- report: For report.\n/,
    );
    expect(requests[0].tools.map(({ name }) => name)).toContain("load_skill");
    expect(JSON.stringify(requests[0].body)).not.toContain("whole euros");
    for (const { messages } of requests.slice(-2)) {
      expect(messages.map(({ role }) => role)).not.toContain("tool");
      expect(JSON.stringify(messages).split(body)).toHaveLength(2);
    }
    expect(JSON.stringify(requests)).not.toContain("Unused.");
  },
);

test("a skill's files are read on demand, and nothing outside its folder is", async () => {
  const root = folderOf({
    "secret.txt": "secret",
    "elsewhere/SKILL.md": skill("elsewhere"),
    "skills/beside.txt": "secret",
    "skills/office/pdf/SKILL.md": skill("pdf"),
    "skills/office/pdf/references/forms.md": "one\ntwo\n",
    "skills/office/pdf/.env": "secret",
  });
  const folder = join(root, "skills");
  symlinkSync(join(root, "secret.txt"), join(folder, "office/pdf/link.txt"));
  symlinkSync(root, join(folder, "office/pdf/up"));
  symlinkSync(".", join(folder, "office/pdf/loop"));
  symlinkSync(join(root, "elsewhere"), join(folder, "linked"));
  const warn = vi.spyOn(process, "emitWarning").mockImplementationOnce(() => {});
  const [load, read] = skillTools({ folder });

  expect(warn.mock.calls[0][0]).toContain(join(folder, "linked"));
  expect(await call(load, { name: "pdf" })).toMatch(
    /\n\nDo it.\n\nIts files, for read_skill_file:\nreferences\/forms.md$/,
  );
  expect(await call(read, { name: "pdf", path: ".\\references\\forms.md", line: 2 })).toBe(
    "[Lines 2 to 2 of 2.]\ntwo\n",
  );
  await expect(call(load, { name: "elsewhere" })).rejects.toMatchObject(toolError(/Use one of: pdf\./));
  for (const path of [
    "../../beside.txt",
    join(root, "secret.txt"),
    "link.txt",
    "up/secret.txt",
    ".env",
    "references",
    "a\0",
  ]) {
    await expect(call(read, { name: "pdf", path }), path).rejects.toMatchObject(toolError(/has no file/));
  }
});

test("front matter is read as people write it, and a skill that cannot be used is named at once", () => {
  const catalogueOf = (content) =>
    skillTools({ folder: folderOf({ "a/SKILL.md": content }) })[0].instructions.split("\n")[1];
  const written = {
    "---\nname:\u00A0b\ndescription:\u00A0Pasted\n---\n": "- b: Pasted",
    "---\nname: b\ndescription: Use when: bug #1 is back\n  or worse\n---": "- b: Use when: bug #1 is back or worse",
    "---\nname: 007 # agent\ndescription: >-\n  Two\n  lines\nmetadata:\n  a: [1]\n---\n": "- 007: Two lines",
    '\n---\ndescription: "Say \\"hi\\""\nargument-hint: [a] [b]\n---\n---\n': '- a: Say "hi"',
  };
  for (const [content, line] of Object.entries(written)) expect(catalogueOf(content)).toBe(line);
  expect(catalogueOf(Buffer.from(`\uFEFF${skill("café").replaceAll("\n", "\r\n")}`, "utf16le"))).toBe(
    "- café: For café.",
  );

  const refused = {
    "# Only a title": /a\/SKILL.md cannot be used: it does not begin/,
    "---\nname: a\n---\n": /description/,
    '---\ndescription: "open\n---\n': /not YAML/,
    "---\ndescription: Mine\ndisable-model-invocation: true\n---\n": /no skill for a model/,
  };
  for (const [content, cause] of Object.entries(refused)) expect(() => catalogueOf(content)).toThrow(cause);
  expect(() => skillTools({ folder: folderOf({ "a/SKILL.md": skill("x"), "b/SKILL.md": skill("x") }) })).toThrow(
    /both named "x"/,
  );
});

test("the skills that our dependencies publish are read, each with its whole body", async () => {
  const folder = ["playwright-core/lib/tools/skills", "dotenv/skills", "ai-7/skills"].map(
    (path) => new URL(`../../node_modules/${path}`, import.meta.url),
  );
  const [load] = skillTools({ folder });
  const published = readFileSync(new URL(`${folder[0]}/playwright-cli/SKILL.md`), "utf8");

  expect(load.instructions.match(/^- [\w-]+(?=: \w)/gm)).toEqual(
    expect.arrayContaining(["- playwright-cli", "- dotenv", "- ai-sdk"]),
  );
  expect(await runTool(load, { name: "playwright-cli" })).toContain(published.slice(published.indexOf("\n# ")).trim());
});
