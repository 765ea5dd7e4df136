import { weatherTool } from "everloop/tools";
import { expect, test } from "vitest";
import { call, toolError } from "./call.js";
import { startOpenMeteo } from "./open-meteo-server.js";

test("a place's weather is reported in words, with its units", async () => {
  const { urls, requests } = await startOpenMeteo();

  expect(await call(weatherTool(urls), { place: "Paris", days: 2 })).toEqual({
    place: "Paris, Île-de-France, France",
    timeZone: "Europe/Paris",
    units: { temperature: "°C", wind: "km/h", precipitation: "mm" },
    now: {
      time: "2030-05-01T12:00",
      conditions: "partly cloudy",
      temperature: 18.4,
      feelsLike: 17.1,
      humidityPercent: 55,
      wind: 9.7,
    },
    days: [
      { date: "2030-05-01", conditions: "overcast", low: 9, high: 19, precipitation: 0, precipitationChancePercent: 5 },
      {
        date: "2030-05-02",
        conditions: "light rain",
        low: 8,
        high: 14,
        precipitation: 4.2,
        precipitationChancePercent: null,
      },
    ],
    source: "Open-Meteo.com",
    otherMatches: ["Paris, Texas, United States"],
  });
  expect(requests[1]).toMatchObject({ latitude: "48.85", longitude: "2.35", forecast_days: "2", timezone: "auto" });
});

test.each([{ place: "paris, TEXAS" }, { place: "Paris", countryCode: "us" }])(
  "%j picks the other Paris",
  async (input) => {
    const { urls, requests } = await startOpenMeteo();

    const report = await call(weatherTool({ ...urls, units: "imperial" }), input);

    expect(report).toMatchObject({ place: "Paris, Texas, United States", units: { temperature: "°F" } });
    expect(requests[1]).toMatchObject({ latitude: "33.66", wind_speed_unit: "mph", precipitation_unit: "inch" });
  },
);

test("an unknown place is an error that lists the near misses, and its name stays one query value", async () => {
  const { urls, requests } = await startOpenMeteo();
  const tool = weatherTool(urls);

  await expect(call(tool, { place: "Paris, Peru" })).rejects.toMatchObject(toolError(/Use one of: Paris, Île/));
  await expect(call(tool, { place: "Łódź&count=1#" })).rejects.toMatchObject(toolError(/was not found/));
  expect(requests[1]).toEqual({ name: "Łódź&count=1#", count: "30" });
});

test("a refusal goes to the model without the key, while an outage can be retried", async () => {
  const { urls, failNext } = await startOpenMeteo();
  const tool = weatherTool({ ...urls, apiKey: "key-1234567890" });

  failNext(400, { error: true, reason: "The key key-1234567890 is invalid" });
  await expect(call(tool, { place: "Paris" })).rejects.toMatchObject(toolError(/400: The key \[redacted\] is invalid/));
  failNext(503, "<html>");
  await expect(call(tool, { place: "Paris" })).rejects.toMatchObject({
    name: "Error",
    message: expect.stringMatching(/503/),
  });
});
