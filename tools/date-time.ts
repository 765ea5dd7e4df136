import { DateTime } from "luxon";
import { z } from "zod";
import { defineTool } from "../assistant/index.js";
import { addSpan, describeTime, parseTime, spanSchema, timeZoneSchema, zoneOf } from "./time.js";

export const dateTime = defineTool({
  name: "get_datetime",
  sideEffects: false,
  description:
    "Get the current date and time. Can also start from another time, add a span, convert to another time zone, " +
    "and measure how long it is until a date.",
  input: z.object({
    timeZone: timeZoneSchema,
    time: z.string().optional().describe("ISO 8601, read in timeZone unless it has an offset. Default: now."),
    add: spanSchema.optional().describe("Negative amounts go back."),
    convertTo: z.string().optional().describe("The IANA time zone in which to give the result."),
    until: z.string().optional().describe("ISO 8601. Also returns the span from the result to this time."),
  }),
  run({ timeZone, time, add = {}, convertTo, until }, ctx) {
    const zone = zoneOf(timeZone, ctx);
    const moment = addSpan(time ? parseTime(time, zone) : DateTime.now().setZone(zone).startOf("second"), add);
    const result = describeTime(convertTo ? moment.setZone(zoneOf(convertTo, ctx)) : moment);
    if (!until) return result;
    return {
      ...result,
      until: parseTime(until, zone).diff(moment, ["days", "hours", "minutes", "seconds"]).toObject(),
    };
  },
});
