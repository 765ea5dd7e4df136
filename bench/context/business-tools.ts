import { defineTool, type Tool } from "everloop";
import { z } from "zod";

const THINGS = [
  ...["invoice", "customer", "order", "product", "shipment", "ticket", "contract", "employee", "supplier", "payment"],
  ...["project", "campaign", "lead", "meeting", "expense", "warehouse", "coupon", "review", "subscription", "quote"],
  ...["vehicle", "license", "survey", "budget", "course", "device", "document", "partner", "region", "shift"],
];

/** 150 tools: five for each of 30 kinds of record. They are small beside those of real MCP servers. */
export function businessTools(): Tool[] {
  return THINGS.flatMap((thing) => {
    const id = z.string().describe(`The ${thing}'s id.`);
    const fields = { title: z.string(), note: z.string().optional() };
    const actions: [verb: string, description: string, shape: z.ZodRawShape][] = [
      ["get", `Read one ${thing}.`, { id }],
      ["list", `List each ${thing} that matches a filter.`, { filter: z.string().optional() }],
      ["create", `Add a new ${thing}.`, fields],
      ["update", `Change a ${thing}.`, { id, ...fields }],
      ["delete", `Remove a ${thing} for good.`, { id }],
    ];
    return actions.map(([verb, description, shape]) =>
      defineTool({ name: `${verb}_${thing}`, description, input: z.object(shape), run: () => "Done." }),
    );
  });
}
