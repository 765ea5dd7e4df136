import { readdirSync, readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { historyFromJSON } from "@temporalio/common/proto-utils";
import { DefaultLogger, Runtime, Worker } from "@temporalio/worker";
import { beforeAll, expect, test } from "vitest";
import { workflowBundle } from "../../dist/worker/bundle.js";
import { interview } from "../fixtures/loops/interview.js";
import { jsonFixture, releases } from "../released/fixtures.js";
import { survey } from "../released/state/loop.js";

const folder = new URL("../fixtures/histories/", import.meta.url);
const recordings = readdirSync(folder).map((file) => ({
  file,
  text: gunzipSync(readFileSync(new URL(file, folder))).toString(),
}));
let bundle: { code: string };

beforeAll(async () => {
  Runtime.install({ logger: new DefaultLogger("ERROR"), telemetryOptions: { logging: { filter: "off" } } });
  bundle = await workflowBundle([interview, survey]);
});

async function replayErrors(texts: string[]) {
  const histories = texts.flatMap((text) => {
    const { workflowId, runs } = JSON.parse(text);
    return runs.map((run: object) => ({ workflowId, history: historyFromJSON(run) }));
  });
  const errors = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle: bundle }, histories)) errors.push(error);
  return errors;
}

test("every recorded history replays on today's workflow code", async () => {
  const errors = await replayErrors(recordings.map(({ text }) => text));

  expect(errors.length).toBeGreaterThan(recordings.length);
  expect(errors.filter(Boolean)).toEqual([]);
});

test.for(releases)("every workflow that %s left, open or closed, replays on today's workflow code", async (release) => {
  const histories: object[] = jsonFixture(release, "histories.json.gz");

  const errors = await replayErrors(histories.map((history) => JSON.stringify(history)));

  expect(errors.length).toBeGreaterThanOrEqual(histories.length);
  expect(errors.filter(Boolean)).toEqual([]);
});

test("the replay notices a history that the code would not make", async () => {
  const { text = "" } = recordings.find(({ file }) => file.includes("control")) ?? {};

  const errors = await replayErrors([text.replaceAll('"closeTurn"', '"other"')]);

  expect(errors.map((error) => error?.name)).toContain("DeterminismViolationError");
});
