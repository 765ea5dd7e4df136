import { calls, type Reply, type ScriptedRequest, says } from "everloop/testing";

const HELP = 'I am a script, not a model. Try "Plan a trip to Rome" or "Book EL205", or set OPENAI_API_KEY.';

const slowly = (text: string): Reply => says(text, { chunkDelayMs: 25 });

function summarise(weather: string, flights: string): string {
  const offers: { flight: string; departs: string; priceEur: number }[] = JSON.parse(flights);
  const [best] = offers.toSorted((a, b) => a.priceEur - b.priceEur);
  if (!best) return `${weather}. There are no flights.`;
  return `${weather}. The cheapest of ${offers.length} flights is ${best.flight} at ${best.departs}, for €${best.priceEur}.`;
}

/** Stands in for a model. It answers from the request alone, so it does not mind a worker dying. */
export function travelScript({ userText, toolResults }: ScriptedRequest): Reply {
  const [first, second] = toolResults;
  const flight = /\bbook\b.*\b(EL\d+)/i.exec(userText)?.[1]?.toUpperCase();
  if (flight) return first === undefined ? calls("book_flight", { flight }) : slowly(first);

  const city = /\b(?:trip|fly|go|travel) to ([\p{L} '-]+)/iu.exec(userText)?.[1]?.trim();
  if (!city) return slowly(HELP);
  if (first === undefined) return calls("get_weather", { city });
  if (second === undefined) return calls("search_flights", { city });
  return slowly(summarise(first, second));
}
