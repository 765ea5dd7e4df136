import { z } from "zod";
import { idSchema } from "../../conversation/validate.js";
import { newId, type Route, route } from "../route.js";

const actor = z.strictObject({ by: idSchema.optional().describe("Who does it, for the record.") });

export const handoverRoutes: Route[] = [
  route(
    {
      method: "POST",
      path: "/sessions/:id/handoff",
      name: "handOff",
      summary: "Have another assistant go on with the conversation. For operators.",
      body: z.strictObject({ assistant: idSchema }),
    },
    async ({ caller, params, body }) => caller.handOff(params.id, body.assistant),
  ),
  route(
    {
      method: "POST",
      path: "/sessions/:id/pause",
      name: "pause",
      summary: "Take the conversation over. For operators.",
      body: actor,
    },
    async ({ caller, params, body }) => (await caller.operatedSession(params.id)).pause(body),
  ),
  route(
    {
      method: "POST",
      path: "/sessions/:id/replies",
      name: "reply",
      summary: "Speak in the assistant's place. For operators.",
      body: actor.extend({
        text: z.string(),
        id: newId.optional().describe("With one, the request is safe to repeat."),
      }),
    },
    async ({ caller, params, body: { text, ...options }, request: { signal } }) =>
      (await caller.operatedSession(params.id)).reply(text, { ...options, signal }),
  ),
  route(
    {
      method: "POST",
      path: "/sessions/:id/resume",
      name: "resume",
      summary: "Hand the conversation back. For operators.",
      body: actor,
    },
    async ({ caller, params, body }) => (await caller.operatedSession(params.id)).resume(body),
  ),
];
