import { z } from "zod";
import { defineTool, type Tool, ToolError } from "../../assistant/define-tool.js";
import { listBackgroundCalls } from "../../prisma/store/background.js";
import type { TurnScope } from "../step/turn-scope.js";

export const CANCEL_BACKGROUND_CALL = "cancel_background_call";

const listInput = z.object({});
const cancelInput = z.object({ id: z.string().describe("The id in the call's receipt.") });

/** Marks the tool that `runTool` carries out itself, because the workflow has a part in it. */
export function cancelsBackgroundCall(): never {
  throw new ToolError("A background call can be cancelled only inside its session.");
}

/** Offered to the model beside any background tool. */
export function backgroundTools(scope: TurnScope): Tool[] {
  return [
    defineTool({
      name: "list_background_calls",
      description: "List the calls that are still running in the background.",
      input: listInput,
      sideEffects: false,
      run: async () => (await scope.read(listBackgroundCalls)).map(({ id, tool }) => ({ id, tool })),
    }),
    defineTool({
      name: CANCEL_BACKGROUND_CALL,
      description: "Stop a call that is running in the background. No result of it will arrive.",
      input: cancelInput,
      run: cancelsBackgroundCall,
    }),
  ];
}
