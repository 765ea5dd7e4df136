import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { temporaryFolder } from "../support/database.js";
import { hasTerminal, MAIN, startOnTerminal } from "./command.js";
import { createDeployment, type Deployment, LONG_NOTE } from "./deployment.js";

let site: Deployment;

beforeAll(async () => {
  site = await createDeployment();
  await site.startWorker();
});
afterAll(() => site[Symbol.asyncDispose]());

const newSession = () => site.client.startSession("clerk", randomUUID());

async function waitingForApproval() {
  const session = await newSession();
  const turn = await session.send("pay");
  for await (const event of turn.events()) if (event.type === "approval.requested") break;
  return { session, turn };
}

test("send puts only the reply into a pipe, and state, history and sessions show the turn", async () => {
  const [id, user] = [randomUUID(), randomUUID()];

  const sent = await site.run(["send", id, "echo 你好", "--user", user]);
  const [state, history, sessions] = await Promise.all([
    site.json("state", id),
    site.run(["history", id]),
    site.json("sessions", "--user", user),
  ]);

  expect(sent).toEqual({ status: 0, stdout: "Result: 你好\n", stderr: '  → echo {"text":"你好"}\n  ← echo: 你好\n' });
  expect(state).toMatchObject({ status: "idle", lastTurn: { outcome: "completed", response: "Result: 你好" } });
  expect(history.stdout).toBe(
    'user:\n  echo 你好\nassistant:\n  One moment.\n  → echo {"text":"你好"}\ntool:\n  你好\nassistant:\n  Result: 你好\n',
  );
  expect(sessions).toMatchObject([{ id, assistant: "clerk", userId: user }]);
});

test("files stores a file in the workspace, and gives it back byte for byte", async () => {
  const [session, folder] = [await newSession(), temporaryFolder()];
  const text = "\u001b[31mred\r\n";
  writeFileSync(join(folder, "in.txt"), text);

  await site.run(["files", "put", session.id, "notes/a.txt", join(folder, "in.txt")]);
  const [listed, piped, missing] = await Promise.all([
    site.json("files", "list", session.id),
    site.run(["files", "get", session.id, "notes/a.txt"]),
    site.run(["files", "delete", session.id, "b.txt"]),
  ]);

  expect([listed, piped.stdout]).toMatchObject([[{ path: "notes/a.txt", size: text.length }], text]);
  expect(missing.stderr).toContain('no file "b.txt"');
});

test("send attaches files, and history names them", async () => {
  const [id, path] = [randomUUID(), join(temporaryFolder(), "my notes.txt")];
  writeFileSync(path, "Some notes");

  await site.run(["send", id, "echo hi", "--file", path, "--file", "https://example.com/a.pdf"]);

  expect((await site.run(["history", id])).stdout).toContain(
    "user:\n  echo hi\n  [file my notes.txt]\n  [file a.pdf https://example.com/a.pdf]\n",
  );
});

test("terminal commands in a message, a tool result or a reply are shown as text, and --json keeps them", async () => {
  const id = randomUUID();
  const text = "\u001b]0;title\u0007\u009b2J\u202egnp.exe";

  const sent = await site.run(["send", id, `echo ${text}`]);
  const [history, state, json] = await Promise.all([
    site.run(["history", id]),
    site.run(["state", id]),
    site.run(["history", id, "--json"]),
  ]);

  expect(sent.stdout).toBe("Result: \\u001b]0;title\\u0007\\u009b2J\\u202egnp.exe\n");
  expect(sent.stderr + history.stdout + state.stdout + json.stdout).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  expect(JSON.parse(json.stdout)[0].content).toBe(`echo ${text}`);
});

test("the exit code tells a failed turn, a refusal and a mistaken name apart", async () => {
  const mistyped = randomUUID();
  const [failed, refused, unknown, missing] = await Promise.all([
    site.run(["send", randomUUID(), "fail", "--json"]),
    site.run(["send", randomUUID(), "-", "--json"], "\uFEFFrefuse\r\n"),
    site.run(["send", mistyped, "Hi", "--assistant", "clark"]),
    site.run(["state", "absent"]),
  ]);

  expect([failed.status, JSON.parse(failed.stdout).error.code]).toEqual([1, "PROVIDER_BAD_REQUEST"]);
  expect([refused.status, JSON.parse(refused.stdout).outcome]).toEqual([3, "refused"]);
  expect(unknown).toMatchObject({ status: 1, stderr: expect.stringMatching(/^UNKNOWN_ASSISTANT.*have: clerk/) });
  expect(missing).toMatchObject({ status: 1, stdout: "", stderr: expect.stringMatching(/^SESSION_NOT_FOUND/) });
  await expect(site.client.getSession(mistyped)).rejects.toMatchObject({ code: "SESSION_NOT_FOUND" });
});

test("approve, deny and cancel each settle a waiting call, and a second decision is refused", async () => {
  const [yes, no, stop] = await Promise.all([waitingForApproval(), waitingForApproval(), waitingForApproval()]);

  await Promise.all([
    site.run(["approve", yes.session.id]),
    site.run(["deny", no.session.id, "--reason", "Too dear"]),
    site.run(["cancel", stop.session.id]),
  ]);

  expect((await yes.turn.result()).response).toBe("Result: Paid.");
  expect((await no.turn.result()).response).toContain("Too dear");
  expect((await stop.turn.result()).outcome).toBe("cancelled");
  expect((await site.run(["deny", yes.session.id])).stderr).toMatch(/^APPROVAL_NOT_FOUND/);
});

test("an export imports as the same conversation, also after Windows saved it as UTF-16 with CRLF", async () => {
  const session = await newSession();
  await session.processMessage("echo één\u2028twee\u0085drie");
  const file = join(site.place.cwd, "export.jsonl");
  await site.run(["export", session.id, file]);
  const resaved = Buffer.from(`\uFEFF${readFileSync(file, "utf8").replaceAll("\n", "\r\n")}`, "utf16le");

  const copies = await Promise.all([
    site.run(["import", file, "--id", randomUUID()]),
    site.run(["import", "-", "--id", randomUUID()], resaved),
  ]);

  for (const { stdout } of copies) {
    expect(await (await site.client.getSession(stdout.trim())).getHistory()).toEqual(await session.getHistory());
  }
});

test("memory is added, found, changed and removed, and cleared only when confirmed", async () => {
  const memory = site.client.memory("alice");
  const { id } = await site.json("memory", "add", "alice", "Prefers dark mode", "--metadata", '{"topic":"ui"}');
  await memory.add("Likes dark chocolate");
  await site.run(["memory", "update", "alice", id, "Prefers dark themes"]);

  const [found, listed, got, others, unconfirmed] = await Promise.all([
    site.json("memory", "search", "alice", "dark", "--metadata", '{"topic":"ui"}'),
    site.run(["memory", "list", "alice"]),
    site.json("memory", "get", "alice", id),
    site.json("memory", "get", "bob", id),
    site.run(["memory", "clear", "alice"]),
  ]);
  expect(found).toMatchObject([{ id, content: "Prefers dark themes" }]);
  expect(listed.stdout).toMatch(/dark themes\n.*dark chocolate\n$/);
  expect(got.metadata).toEqual({ topic: "ui" });
  expect(others.error.code).toBe("MEMORY_NOT_FOUND");
  expect(unconfirmed.status).toBe(2);

  await site.run(["memory", "delete", "alice", id]);
  expect(await memory.list()).toMatchObject([{ content: "Likes dark chocolate" }]);
  await site.run(["memory", "clear", "alice", "--yes"]);
  expect(await memory.list()).toEqual([]);
});

test("doctor finds a working deployment sound", async () => {
  const findings = await site.json("doctor");

  expect(findings.map(({ status }) => status)).toEqual(Array(5).fill("ok"));
  expect(findings[3].detail).toMatch(/^1 on task queue .* with clerk$/);
});

describe("chat", () => {
  test("from a pipe, it answers each line, goes on after a failed turn and takes approvals from its input", async () => {
    const { status, stdout, stderr } = await site.run(
      ["chat"],
      "\uFEFFecho nothing\r\n\r\nfail\r\npay\r\nYES\r\nHi\r\n",
    );

    expect(stdout).toMatch(/^One moment.\nResult: .*There is nothing to repeat.\nResult: Paid.\nYou said: Hi\n$/);
    expect(stderr).toMatch(/✗ echo.*\nPROVIDER_BAD_REQUEST/);
    expect(stderr).toContain(LONG_NOTE);
    expect(status).toBe(1);
  });

  test("the end of input approves nothing, and the next chat picks the question up", async () => {
    const id = randomUUID();

    expect((await site.run(["chat", id], "pay\n")).status).toBe(3);
    expect((await site.run(["chat", id], "Ask me tomorrow\n")).stdout).toMatch(/^Result: .*Ask me tomorrow/);
  });

  test.runIf(hasTerminal)(
    "on a terminal, Ctrl-C cancels a reply, and a question can be settled elsewhere",
    async () => {
      const session = await newSession();
      const chat = startOnTerminal([process.execPath, MAIN, "chat", session.id], site.place);
      onTestFinished(() => void chat.child.kill());
      await chat.prints("> ");

      chat.type("ramble\r");
      await chat.prints("Once upon a time");
      chat.type("\u0003");
      await chat.prints("The turn ended: cancelled.");

      // Typed before the question, so it is a message and not consent.
      chat.type("pay\ry\r");
      await chat.prints("Allow it?");
      await session.deny((await session.state()).pendingApprovals[0].id, "Not today");
      await chat.prints("Not today");
      await chat.prints("You said: y");

      await chat.prints("> ");
      chat.type("\u0003");
      expect((await chat.ended).status).toBe(0);
      expect((await session.getHistory())[1]).toMatchObject({ role: "assistant", content: "Once upon a time" });
    },
  );
});

test("schedules are set, paused, triggered and listed with their last run", async () => {
  const set = ["schedules", "set", "leap", "0 9 29 2 *", "Hi", "--time-zone", "Asia/Tokyo", "--assistant"];
  const [typo, made] = await Promise.all([site.run([...set, "clark"]), site.run([...set, "clerk"])]);
  expect(typo.stderr).toContain("The workers have: clerk.");
  expect(made.stdout).toMatch(/^Next run: \d+-02-29T00:00:00Z\n$/);

  const [run] = await Promise.all([
    site.json("schedules", "trigger", "leap"),
    site.run(["schedules", "pause", "leap"]),
  ]);
  await (await site.client.getSession(run.sessionId)).turn(run.turnId).result();

  expect((await site.run(["schedules", "list"])).stdout).toMatch(
    /leap +0 9 29 2 \* +Asia\/Tokyo +clerk +paused +\S+ completed/,
  );
});

test("edit, regenerate and rewind take turns back, and turns, request and feedback show them", async () => {
  const session = await newSession();
  await session.processMessage("Hello", { id: "m1" });

  expect(await site.run(["edit", session.id, "m1", "Hi", "--id", "m2"])).toMatchObject({
    status: 0,
    stdout: "You said: Hi\n",
  });
  await (await session.send("echo it", { id: "m3" })).result();
  const [preview, request] = await Promise.all([
    site.run(["rewind", session.id, "m2", "--dry-run"]),
    site.run(["request", session.id, "m2"]),
    site.run(["feedback", session.id, "m2", "--score", "-1"]),
  ]);
  expect(preview.stdout).toMatch(/take back m2, m3\.\n.*\necho +\{"text":"it"\} +would stand/);
  expect(JSON.parse(request.stdout).messages.at(-1)).toEqual({ role: "user", content: "Hi" });
  expect(await session.turn("m2").info()).toMatchObject({ feedback: { score: -1 } });
  expect(await site.json("regenerate", session.id, "m2", "--id", "m4")).toMatchObject({ response: "You said: Hi" });
  expect(await site.json("rewind", session.id, "m4")).toEqual({ acted: [] });
  expect((await site.run(["turns", session.id])).stdout).toMatch(/m4 +taken back +Hi/);
});
