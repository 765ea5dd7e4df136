import { z } from "zod";
import { ToolError } from "../../assistant/index.js";
import { fetchOptionsFor } from "../../conversation/proxy.js";
import { describeIssues } from "../../conversation/validate.js";
import { redactorFor } from "../internals.js";

export interface Service {
  forecastUrl: string;
  geocodingUrl: string;
  apiKey?: string;
}

const placeSchema = z.object({
  name: z.string(),
  latitude: z.number(),
  longitude: z.number(),
  admin1: z.string().optional(),
  country: z.string().optional(),
});
export type Place = z.output<typeof placeSchema>;

// A weather model that lacks a variable reports null for it.
const reading = z.number().nullable();
const currentSchema = z.object({
  weather_code: reading,
  temperature_2m: reading,
  apparent_temperature: reading,
  relative_humidity_2m: reading,
  wind_speed_10m: reading,
});
const dailySchema = z.object({
  weather_code: z.array(reading),
  temperature_2m_min: z.array(reading),
  temperature_2m_max: z.array(reading),
  precipitation_sum: z.array(reading),
  precipitation_probability_max: z.array(reading),
});
const forecastSchema = z.object({
  timezone: z.string(),
  current_units: z.object({ temperature_2m: z.string(), wind_speed_10m: z.string() }),
  current: currentSchema.extend({ time: z.string() }),
  daily_units: z.object({ precipitation_sum: z.string() }),
  daily: dailySchema.extend({ time: z.array(z.string()) }),
});
export type Forecast = z.output<typeof forecastSchema>;

async function get<T>(
  address: string,
  query: Record<string, string | number | undefined>,
  schema: z.ZodType<T>,
  signal: AbortSignal,
): Promise<T> {
  const url = new URL(address);
  for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, `${value}`);
  const response = await fetch(url, { ...(await fetchOptionsFor()), signal }).catch((cause: unknown) => {
    throw new Error(`The weather service at ${url.host} cannot be reached.`, { cause });
  });
  const body: unknown = await response.json().catch(() => undefined);
  if (!response.ok) {
    const reason = z.object({ reason: z.string() }).safeParse(body).data?.reason ?? response.statusText;
    const redact = redactorFor({ apiKey: url.searchParams.get("apikey") ?? undefined });
    const message = redact(`The weather service answered ${response.status}: ${reason}`);
    // Only an overloaded service is worth another attempt.
    throw response.status === 429 || response.status >= 500 ? new Error(message) : new ToolError(message);
  }
  const parsed = schema.safeParse(body);
  if (parsed.success) return parsed.data;
  throw new Error(`The reply from ${url.host} is not Open-Meteo's. ${describeIssues(parsed.error)}.`);
}

/** The best match first. */
export async function findPlaces(
  { geocodingUrl, apiKey }: Service,
  name: string,
  countryCode: string | undefined,
  signal: AbortSignal,
): Promise<Place[]> {
  const schema = z.object({ results: z.array(placeSchema).default([]) });
  return (await get(geocodingUrl, { name, countryCode, count: 30, apikey: apiKey }, schema, signal)).results;
}

export function getForecast(
  { forecastUrl, apiKey }: Service,
  { latitude, longitude }: Place,
  { days, units }: { days: number; units: "metric" | "imperial" },
  signal: AbortSignal,
): Promise<Forecast> {
  const query = {
    latitude,
    longitude,
    current: Object.keys(currentSchema.shape).join(","),
    daily: Object.keys(dailySchema.shape).join(","),
    forecast_days: days,
    timezone: "auto",
    ...(units === "imperial" && { temperature_unit: "fahrenheit", wind_speed_unit: "mph", precipitation_unit: "inch" }),
    apikey: apiKey,
  };
  return get(forecastUrl, query, forecastSchema, signal);
}
