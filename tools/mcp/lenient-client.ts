import { Client, type RequestOptions } from "@modelcontextprotocol/client";
import { z } from "zod";

const text = z.string().optional().catch(undefined);
const flag = z.boolean().optional().catch(undefined);

const offeredTool = z.object({
  name: z.string().catch(""),
  title: text,
  description: text,
  inputSchema: z.unknown().optional(),
  annotations: z.object({ readOnlyHint: flag, idempotentHint: flag }).catch({}),
  execution: z.object({ taskSupport: text }).catch({}),
});

const toolResult = z.object({
  content: z
    .union([
      z.array(z.unknown()),
      z
        .unknown()
        .optional()
        .transform((one) => (one == null ? [] : [one])),
    ])
    .default([]),
  structuredContent: z.unknown().optional(),
  isError: flag,
});

export type OfferedTool = z.output<typeof offeredTool>;
export type ToolResult = z.output<typeof toolResult>;

// With no `outputSchema` left in the list, the SDK checks no result against one.
const RESULTS: Record<string, z.ZodType> = {
  "tools/list": z.object({ tools: z.array(offeredTool.catch(offeredTool.parse({}))), nextCursor: text }),
  "tools/call": toolResult,
};

/**
 * The SDK refuses a whole list over one tool, and a whole result over one field. By then the call has had its effect,
 * and an error would have the model make it again.
 */
export class LenientClient extends Client {
  override request(request: { method: string }, ...rest: unknown[]): Promise<never> {
    const lenient = RESULTS[request.method];
    const [schema, options] = lenient ? [lenient, rest[0]] : rest;
    return super.request(request, schema as z.ZodNever, options as RequestOptions);
  }
}
