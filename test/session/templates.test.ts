import { createAssistant } from "everloop";
import { expect, test } from "vitest";
import jinja2 from "../fixtures/jinja2.json" with { type: "json" };
import { startApp } from "../support/app.js";

const render = (template: string, params = {}) =>
  createAssistant({ name: "a", model: "m", template }).systemMessage(params);

test.each(jinja2.cases)("%j renders as Jinja2 renders it", (template, rendered) => {
  expect(render(template, jinja2.params)).toBe(rendered);
});

test("a template cannot change its parameters, or reach JavaScript through them", () => {
  const params = { tags: ["a"], user: { name: "Ann" } };

  expect(render("{% set _ = tags.append(1) %}{{ tags }}", params)).toBe("['a', 1]");
  expect(params.tags).toEqual(["a"]);
  for (const reach of [
    "user.constructor",
    "user.name.constructor('1')",
    "tags | constructor",
    "user.__proto__",
    "process",
  ]) {
    expect(() => render(`{{ ${reach} }}`, params)).toThrow(expect.objectContaining({ code: "INVALID_TEMPLATE" }));
  }
});

test("a misused filter names itself and the cause", () => {
  expect(() => render("{{ 'a' | round }}")).toThrow(`"round" failed. 'a' is not a number`);
  expect(() => render("{{ 'a' | truncate(size=1) }}")).toThrow("only these arguments: length, killwords, end, leeway");
  expect(() => render("{{ [{}] | sum(attribute='total') }}")).toThrow('no value for "total"');
});

test("values that are not JSON print as JSON would store them, from an assistant, a session or a message", async () => {
  const day = new Date("2027-01-05T10:00:00Z");
  expect(render("{{ set }} {{ map }} {{ id }}", { set: new Set([1]), map: new Map([["a", 1]]), id: 2n ** 64n })).toBe(
    "[1] {'a': 1} 18446744073709551616",
  );
  const app = await startApp({ assistant: { template: "{{ opened }} {{ joined }}", templateParams: { opened: day } } });
  const session = await app.session({ templateParams: { joined: day } });

  await session.processMessage("Hi", { userTemplate: "{{ sent[:10] }}", templateParams: { sent: day } });

  expect(app.model.requests[0].messages.map(({ content }) => content)).toEqual([
    "2027-01-05T10:00:00.000Z 2027-01-05T10:00:00.000Z",
    "2027-01-05",
  ]);
});
