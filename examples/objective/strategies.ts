import type { Strategies } from "everloop/workflows";
import { z } from "zod";

const objective = z.string().describe("The user's objective as it now stands, in one or two sentences.");

export const strategies = {
  refine_user_context: {
    template: `Help the user to make their objective specific, measurable and dated.

Objective so far: {{ objective }}
{% if question %}You asked: {{ question }}
They answered: {{ answer }}
{% endif %}
Ask one question at a time. Once nothing important is missing, or they want no more questions, request confirmation.`,
    functions: {
      refine_requirements: {
        description: "Something important is still missing: ask about it.",
        input: z.object({ objective, question: z.string() }),
      },
      request_confirmation: {
        description: "The objective is clear: show it to the user for confirmation.",
        input: z.object({ objective }),
      },
    },
  },
  read_confirmation: {
    template: `The user was asked to confirm this objective: {{ objective }}
They answered: {{ answer }}`,
    functions: {
      confirm: { description: "They agree, with no change.", input: z.object({}) },
      keep_refining: { description: "They disagree, or want a change.", input: z.object({}) },
    },
  },
} satisfies Strategies;
