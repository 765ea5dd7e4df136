// A travel assistant. Its tools return sample data, where yours would call real services.
import { setTimeout as delay } from "node:timers/promises";
import { createAssistant, defineTool } from "everloop";
import { z } from "zod";

const FLIGHTS = [
  { flight: "EL101", departs: "08:10", priceEur: 189 },
  { flight: "EL205", departs: "13:45", priceEur: 142 },
  { flight: "EL309", departs: "19:30", priceEur: 164 },
];

const getWeather = defineTool({
  name: "get_weather",
  description: "Current weather in a city.",
  input: z.object({ city: z.string() }),
  run: ({ city }) => `Weather in ${city}: Sunny, 20°C`,
});

const searchFlights = defineTool({
  name: "search_flights",
  description: "Tomorrow's flights from the user's home airport to a city.",
  input: z.object({ city: z.string() }),
  async run({ city }, { progress, signal, idempotencyKey }) {
    progress(`asking airlines about ${city}, with idempotency key ${idempotencyKey.slice(0, 8)}`);
    // As slow as a real search, which leaves time to kill the worker.
    await delay(3000, undefined, { signal });
    return FLIGHTS;
  },
});

const bookFlight = defineTool({
  name: "book_flight",
  description: "Book a seat on a flight that the search found.",
  input: z.object({ flight: z.enum(FLIGHTS.map(({ flight }) => flight)) }),
  needsApproval: true,
  run: ({ flight }, { idempotencyKey }) => `Booked ${flight}, reference ${idempotencyKey.slice(0, 6).toUpperCase()}.`,
});

const travel = createAssistant({
  name: "travel",
  model: process.env.EVERLOOP_MODEL || "gpt-6-luna",
  systemMessage:
    "You plan trips. For each, check the weather, then search flights, then answer briefly. Book only when asked.",
  guardrail: "Don’t discuss politics.",
  tools: [getWeather, searchFlights, bookFlight],
});

export default { assistants: [travel] };
