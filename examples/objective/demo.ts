import { calls } from "everloop/testing";
import type { Responder } from "../script.js";

export const messages = ["I want to get fit.", "Run 10 km by June.", "No, make it May.", "Yes."];

/** Each request holds one rendered strategy. */
export const script: Responder = ({ userText, tools }) => {
  const objective = /Objective so far: (.*)/.exec(userText)?.[1] ?? "";
  const answer = /They answered: (.*)/.exec(userText)?.[1];
  if (tools.some(({ name }) => name === "confirm")) return calls(answer === "Yes." ? "confirm" : "keep_refining", {});
  if (!answer) return calls("refine_requirements", { objective, question: "What would you like to do, and by when?" });
  const month = /make it (\w+)/.exec(answer)?.[1];
  return calls("request_confirmation", { objective: month ? objective.replace(/by \w+/, `by ${month}`) : answer });
};
