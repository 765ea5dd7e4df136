// A user's own program. Its tool waits until the test writes to standard input.
import { once } from "node:events";
import { createAssistant, defineTool, startEverloop } from "everloop";
import { onExit } from "signal-exit";
import { z } from "zod";

const { provider, settings, handlesSignal } = JSON.parse(process.argv[2]);
const work = defineTool({
  name: "work",
  description: "Works.",
  input: z.object({}),
  async run() {
    console.log("working");
    await once(process.stdin, "data");
    return "finished by the draining worker";
  },
});
// As many libraries do. That listens for SIGTERM, but is not the program taking charge of it.
onExit(() => {});
let app;
if (handlesSignal) {
  process.once("SIGTERM", async () => {
    const session = await app.startSession("helper", handlesSignal);
    console.log((await session.processMessage("One last thing")).response);
    await app.close();
  });
}
const helper = createAssistant({ name: "helper", model: "gpt-4o", provider, memory: false, tools: [work] });
app = await startEverloop({ ...settings, assistants: [helper] });
console.log("ready");
