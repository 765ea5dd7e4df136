// `npm run typecheck` compiles this against the built package. Nothing runs it.
import { createAssistant, defineTool, type Json, type ToolResult } from "everloop";
import { expectTypeOf } from "vitest";
import { z } from "zod";

interface Booking {
  readonly reference: string;
  at: Date;
  cents: bigint;
  seats: Set<number>;
  note?: string;
  extra: Json;
  cancel(): void;
}
declare const booking: Booking;
const base = { name: "book", description: "", input: z.object({ guests: z.int() }) };

const book = defineTool({
  ...base,
  run: async ({ guests }) => (guests > 9 ? new Error("Too many") : booking),
  compensate(_input, { extra, ...result }) {
    expectTypeOf(result).toEqualTypeOf<{
      reference: string;
      at: string;
      cents: string;
      seats: number[];
      note?: string;
    }>();
    return extra satisfies Json;
  },
});
expectTypeOf<ToolResult<typeof book>>().toEqualTypeOf<Booking | Error>();

const silent = defineTool({
  ...base,
  run() {},
  compensate: (_input, result) => expectTypeOf(result).toEqualTypeOf<Json>(),
});

const stepwise = defineTool({
  ...base,
  async *run() {
    yield "Booking";
    return { id: 7 };
  },
  compensate: (_input, result) => expectTypeOf(result).toEqualTypeOf<{ id: number }>(),
});

const mistaken = defineTool({
  ...base,
  run: () => ({ id: 7 }),
  // @ts-expect-error The result has no such field.
  compensate: (_input, result) => result.reference,
});

createAssistant({
  name: "desk",
  model: "gpt-6-luna",
  tools: [book, silent, stepwise, mistaken, defineTool({ ...book })],
});
