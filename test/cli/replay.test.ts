import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hasTerminal, MAIN, startOnTerminal } from "./command.js";
import { createDeployment } from "./deployment.js";

test("replay tells CI whether an app still answers sessions and export files alike, and writes a report", async () => {
  await using site = await createDeployment();
  const worker = await site.startWorker();
  const inSite = (name: string) => join(site.place.cwd, name);
  const session = await site.client.startSession("clerk", "s1");
  await session.processMessage("Hello", { id: "m1" });
  await session.processMessage("echo <script>\u001b[2J", { id: "m2" });
  await session.turn("m2").feedback({ score: -1 });
  await site.run(["export", "s1", "s1.jsonl"]);
  worker.child.kill();
  writeFileSync(inSite("next.ts"), readFileSync(inSite("app.ts"), "utf8").replace("[echo, pay,", "[pay,"));
  writeFileSync(inSite("checks.ts"), "export const brief = (turn: { response: string }) => turn.response.length < 20;");

  const [unchanged, changed, checked, missing, none] = await Promise.all([
    site.run(["replay", "--app", "app.ts"]),
    site.run(["replay", "s1.jsonl", "--app", "next.ts", "--report", "report.html", "--home", "unused"]),
    site.run([
      "replay",
      "s1",
      "--app",
      "next.ts",
      "--max-score",
      "0",
      "--checks",
      "checks.ts",
      "--allow-changes",
      "--json",
    ]),
    site.run(["replay", "s2", "--app", "app.ts"]),
    site.run(["replay", "s1", "--app", "app.ts", "--until", "2020-01-01"]),
  ]);

  expect(unchanged).toMatchObject({ status: 0, stdout: expect.stringContaining("replayed: 2. Same: 2.") });
  expect(changed.status).toBe(1);
  expect(changed.stdout).toMatch(
    /^s1 m2: a call is refused at step 0\n.*<script>\\u001b.*no tool named "echo".*Different: 1/s,
  );
  expect(existsSync(inSite("unused"))).toBe(false);
  const report = readFileSync(inSite("report.html"), "utf8");
  expect(report).toMatch(/Before.*<del>&lt;script.*After.*<ins>Error/s);
  expect(report).not.toContain("<script");
  expect([checked.status, JSON.parse(checked.stdout).turns]).toMatchObject([
    1,
    [{ id: "m2", failures: ['The check "brief" failed.'] }],
  ]);
  expect(missing).toMatchObject({ status: 1, stderr: expect.stringContaining('"s2" is neither a file nor a session') });
  expect(none).toMatchObject({ status: 1, stderr: expect.stringContaining("No turn was replayed") });
  if (hasTerminal) {
    const { ended } = startOnTerminal([process.execPath, MAIN, "replay", "s1.jsonl", "--app", "app.ts"], site.place);
    expect(await ended).toMatchObject({ status: 0, stdout: expect.stringContaining("0/2 turns") });
  }
});
