import { aiSdkRoute } from "./ai-sdk/route.js";
import { isAiSdkModel } from "./ai-sdk/specification.js";
import { openAiRoute } from "./openai/route.js";
import { ownRoute } from "./own-model.js";
import type { Lesson, ModelTarget, Route } from "./types.js";

/** The way to a target's model, as the lessons so far have changed it. @throws ModelError for bad settings */
export function routeOf({ model, provider }: ModelTarget, lessons: Lesson[] = []): Route {
  if (typeof model === "string") return openAiRoute(model, provider, lessons);
  return isAiSdkModel(model) ? aiSdkRoute(model, provider, lessons) : ownRoute(model, provider, lessons);
}
