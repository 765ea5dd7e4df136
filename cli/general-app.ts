import { createAssistant, type EverloopOptions } from "../index.js";
import { EverloopError } from "../protocol/errors.js";
import { calculate, dateTime, todoTools } from "../tools/index.js";
import { defaultModel, hasProvider } from "./model-settings.js";

/** What `everloop dev` runs without an app. None of its tools reaches files or the network. */
export function generalApp(model: string = defaultModel()): EverloopOptions {
  if (!hasProvider()) {
    throw new EverloopError(
      "MISSING_API_KEY",
      'The general assistant needs a model. Set OPENAI_API_KEY, or OPENAI_BASE_URL and --model for a local server. To run your own assistants, use "everloop dev app.ts".',
    );
  }
  const assistant = createAssistant({
    name: "assistant",
    model,
    systemMessage: "You are a helpful assistant. Use your tools for arithmetic, dates and the user's to-do list.",
    tools: [calculate, dateTime, ...todoTools],
  });
  return { assistants: [assistant] };
}
