import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { openDatabase } from "../../prisma/database.js";
import { gate } from "../support/app.js";
import { dialects, freshDatabaseUrl } from "../support/database.js";

function useFakeTimeouts() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
}

test.skipIf(dialects.length < 2)(
  "a query that waits long for a free connection is not taken for an outage",
  async () => {
    const db = await openDatabase(`${freshDatabaseUrl("postgresql")}&connection_limit=1`);
    onTestFinished(() => db.close());
    const [began, release] = [gate(), gate()];
    const holder = db.write(async () => {
      began.open();
      await release;
    });
    await began;

    useFakeTimeouts();
    const waiter = db.read(async (reader) => reader.session.count());
    for (let second = 0; second < 30; second++) await vi.advanceTimersByTimeAsync(1000);
    release.open();

    expect(await Promise.all([holder, waiter])).toEqual([undefined, 0]);
  },
);

test("a server that accepts connections and never answers is reported after 10 s", async () => {
  const silent = createServer((socket) => socket.resume());
  await once(silent.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void silent.close());

  useFakeTimeouts();
  const opening = openDatabase(`postgres://postgres@127.0.0.1:${(silent.address() as AddressInfo).port}/postgres`);
  const refusal = expect(opening).rejects.toMatchObject({ code: "DATABASE_UNAVAILABLE" });
  await once(silent, "connection");
  await vi.advanceTimersByTimeAsync(10_000);
  await refusal;
});
