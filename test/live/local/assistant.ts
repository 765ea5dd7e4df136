import { createAssistant, defineTool } from "everloop";
import { z } from "zod";
import { report } from "../../support/report.js";

/** The tool of the worked example in chat-template.jinja. */
export const searchFlights = (ran: (input: object) => unknown) =>
  defineTool({
    name: "search_flights",
    description: "Tomorrow's flights to a city.",
    input: z.object({ city: z.string() }),
    async run(input) {
      await ran(input);
      return [{ flight: "EL205", departs: "13:45", priceEur: 142 }];
    },
  });

// The answer must last long enough to be killed in.
const LONG_ANSWER = { ignore_eos: true, max_tokens: 100, tool_choice: "none" };

/** For a worker in a process of its own. */
export default () => [
  createAssistant({
    name: "helper",
    model: "smollm2",
    provider: { baseURL: process.env.EVERLOOP_TEST_LIVE_URL },
    memory: false,
    tools: [searchFlights((input) => report("search_flights", input))],
    hooks: { beforeModel: ({ step }) => (step === 0 ? undefined : { params: LONG_ANSWER }) },
  }),
];
