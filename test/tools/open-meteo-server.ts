import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";

const PLACES = [
  { name: "Paris", latitude: 48.85, longitude: 2.35, country_code: "FR", country: "France", admin1: "Île-de-France" },
  { name: "Paris", latitude: 33.66, longitude: -95.56, country_code: "US", country: "United States", admin1: "Texas" },
];
const CURRENT = {
  weather_code: 2,
  temperature_2m: 18.4,
  apparent_temperature: 17.1,
  relative_humidity_2m: 55,
  wind_speed_10m: 9.7,
};
const DAILY = {
  weather_code: [3, 61],
  temperature_2m_min: [9, 8],
  temperature_2m_max: [19, 14],
  precipitation_sum: [0, 4.2],
  precipitation_probability_max: [5, null],
};

type Query = Record<string, string | undefined>;

function search({ name, countryCode }: Query) {
  const results = PLACES.filter(
    (place) => place.name.toLowerCase() === name?.toLowerCase() && (!countryCode || place.country_code === countryCode),
  );
  // With no match, the service leaves the list out.
  return { ...(results.length > 0 && { results }), generationtime_ms: 0.5 };
}

function forecast(query: Query) {
  const asked = (values: object, names = "") =>
    Object.fromEntries(Object.entries(values).filter(([name]) => names.split(",").includes(name)));
  return {
    timezone: "Europe/Paris",
    current_units: { temperature_2m: query.temperature_unit === "fahrenheit" ? "°F" : "°C", wind_speed_10m: "km/h" },
    current: { time: "2030-05-01T12:00", interval: 900, ...asked(CURRENT, query.current) },
    daily_units: { precipitation_sum: "mm" },
    daily: { time: ["2030-05-01", "2030-05-02"], ...asked(DAILY, query.daily) },
  };
}

/** A loopback server whose replies have the form that Open-Meteo documents. */
export async function startOpenMeteo() {
  const requests: Query[] = [];
  const failures: [number, unknown][] = [];
  const server = createServer((request, response) => {
    const url = new URL(request.url as string, "http://localhost");
    const query = Object.fromEntries(url.searchParams);
    requests.push(query);
    const [status, body] = failures.shift() ?? [200, url.pathname === "/v1/search" ? search(query) : forecast(query)];
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const base = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return {
    urls: { forecastUrl: `${base}/forecast`, geocodingUrl: `${base}/search` },
    requests,
    failNext: (status: number, body: unknown) => failures.push([status, body]),
  };
}
