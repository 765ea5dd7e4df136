import { readFileSync } from "node:fs";
import { join } from "node:path";
import { API } from "typescript/sync";
import { expect, onTestFinished, test } from "vitest";
import { ERROR_CODES, EverloopError } from "../../protocol/errors.js";
import { failureResponse } from "../../server/failures.js";
import { root } from "./markdown.js";

/** The cells of each row whose first one is code. */
function rowsOf(page: string) {
  const lines = readFileSync(join(root, page), "utf8").match(/^\| `.*/gm) ?? [];
  return lines.map((line) =>
    line
      .replaceAll("`", "")
      .split("|")
      .slice(1, -1)
      .map((cell) => cell.trim()),
  );
}

test("every error code is listed with its status, a cause and a remedy", () => {
  const listed = Object.fromEntries(rowsOf("docs/errors.md").map(([code, ...cells]) => [code, cells]));
  const statusOf = (code) =>
    code === "REPLY_RESTARTED" ? "none" : `${failureResponse(new EverloopError(code, "")).status}`;
  const text = expect.stringMatching(/\w/);

  expect(listed).toEqual(Object.fromEntries(ERROR_CODES.map((code) => [code, [statusOf(code), text, text]])));
});

test("every event is listed with exactly its fields", () => {
  const api = new API({ cwd: root });
  onTestFinished(() => api.close());
  const file = join(root, "dist/protocol/events.d.ts");
  const { checker } = api
    .createProgram([file], api.parseCommandLine(["--strict", "--module", "nodenext"]).options)
    .getProject();
  const body = checker.getExportsOfModule(checker.getSymbolOfSourceFile(file)).find(({ name }) => name === "EventBody");
  const declared = checker
    .getDeclaredTypeOfSymbol(body)
    .getTypes()
    .map((event) => {
      const fields = event.getProperties();
      const type = checker.typeToString(checker.getTypeOfSymbol(fields.find(({ name }) => name === "type")));
      return [JSON.parse(type), fields.flatMap(({ name }) => (name === "type" ? [] : name)).sort()];
    });

  const listed = rowsOf("docs/events.md").map(([type, fields]) => [
    type,
    (fields.match(/\b(?!none)\w+/g) ?? []).sort(),
  ]);
  expect(Object.fromEntries(listed)).toEqual(Object.fromEntries(declared));
});
