import { z } from "zod";
import { defineTool, type Tool, ToolError } from "../../assistant/index.js";
import { validate } from "../../conversation/validate.js";
import { conditionsOf } from "./conditions.js";
import { type Forecast, findPlaces, getForecast, type Place, type Service } from "./open-meteo.js";

export interface WeatherOptions {
  /** Used when the model names none. Default: "metric". */
  units?: "metric" | "imperial";
  /** A key for Open-Meteo's commercial service. The free one is for non-commercial use. */
  apiKey?: string;
  /** The full address of `/v1/forecast` on a server of your own. */
  forecastUrl?: string;
  /** The full address of `/v1/search` on a server of your own. */
  geocodingUrl?: string;
}

const unitsSchema = z.enum(["metric", "imperial"]);
const optionsSchema = z.strictObject({
  units: unitsSchema.default("metric"),
  apiKey: z.string().optional(),
  forecastUrl: z.url({ protocol: /^https?$/ }).optional(),
  geocodingUrl: z.url({ protocol: /^https?$/ }).optional(),
});

const sameName = new Intl.Collator("en", { sensitivity: "base" });

function nameOf({ name, admin1, country }: Place): string {
  return [...new Set([name, admin1, country])].filter(Boolean).join(", ");
}

function inRegion(places: Place[], region: string | undefined): Place[] {
  if (!region) return places;
  return places.filter(({ admin1, country }) =>
    [admin1, country].some((name) => !sameName.compare(name ?? "", region)),
  );
}

function report({ timezone, current, current_units, daily, daily_units }: Forecast): object {
  return {
    timeZone: timezone,
    units: {
      temperature: current_units.temperature_2m,
      wind: current_units.wind_speed_10m,
      precipitation: daily_units.precipitation_sum,
    },
    now: {
      time: current.time,
      conditions: conditionsOf(current.weather_code),
      temperature: current.temperature_2m,
      feelsLike: current.apparent_temperature,
      humidityPercent: current.relative_humidity_2m,
      wind: current.wind_speed_10m,
    },
    days: daily.time.map((date, day) => ({
      date,
      conditions: conditionsOf(daily.weather_code[day]),
      low: daily.temperature_2m_min[day],
      high: daily.temperature_2m_max[day],
      precipitation: daily.precipitation_sum[day],
      precipitationChancePercent: daily.precipitation_probability_max[day],
    })),
    source: "Open-Meteo.com",
  };
}

/**
 * `get_weather`: current conditions and a daily forecast from Open-Meteo.
 * @example
 * assistant.addTool(weatherTool({ units: "imperial" }));
 */
export function weatherTool(options: WeatherOptions = {}): Tool {
  const settings = validate(optionsSchema, options, "INVALID_TOOL", "The argument of weatherTool");
  const tier = settings.apiKey ? "customer-" : "";
  const service: Service = {
    apiKey: settings.apiKey || undefined,
    forecastUrl: settings.forecastUrl ?? `https://${tier}api.open-meteo.com/v1/forecast`,
    geocodingUrl: settings.geocodingUrl ?? `https://${tier}geocoding-api.open-meteo.com/v1/search`,
  };
  return defineTool({
    name: "get_weather",
    sideEffects: false,
    description: "Get the current weather and a daily forecast for a place.",
    input: z.object({
      place: z
        .string()
        .trim()
        .min(2)
        .max(200)
        .describe('A town, with its state or country in full if needed: "Paris, Texas"'),
      countryCode: z.string().length(2).toUpperCase().optional().describe("ISO 3166-1, such as US"),
      days: z.int().min(1).max(16).default(3),
      units: unitsSchema.default(settings.units),
    }),
    timeout: "30s",
    async run({ place, countryCode, days, units }, { signal }) {
      // The service searches for a bare name, so the region is matched here.
      const [town = place, region] = place.split(/\s*[,，]\s*/);
      const candidates = await findPlaces(service, town, countryCode, signal);
      const [best, ...others] = inRegion(candidates, region);
      if (!best) {
        const known = [...new Set(candidates.map(nameOf))].slice(0, 10).join("; ");
        throw new ToolError(
          `"${place}" was not found. ${known ? `Use one of: ${known}.` : "Try a larger town nearby."}`,
        );
      }
      const forecast = await getForecast(service, best, { days, units }, signal);
      return { place: nameOf(best), ...report(forecast), otherMatches: others.slice(0, 3).map(nameOf) };
    },
  });
}
