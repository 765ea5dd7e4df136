import { randomBytes } from "node:crypto";
import { startEverloop } from "everloop";
import { Printer } from "../printer.js";
import { playMorning } from "./morning.js";

export { script } from "./script.js";

export async function play(taskQueue: string): Promise<void> {
  const { default: options } = await import("./app.js");
  await using app = await startEverloop({ ...options, taskQueue });
  const id = `analyst-${randomBytes(4).toString("hex")}`;
  const printer = new Printer();
  console.log("\nWaiting for the schedule…");
  // It would come again tomorrow.
  const session = await playMorning(app, id, (event) => printer.show(event)).finally(() => app.unschedule(id));

  console.log(`\nThe workspace of ${session.id}:`);
  for (const { path, size } of await session.files.list()) console.log(`  ${path}, ${size} bytes`);
  printer.show({ type: "text.delta", step: 0, text: `\n${await session.files.readText("report.md")}` });
  await session.close();
}
