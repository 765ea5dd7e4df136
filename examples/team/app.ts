// A lead that hands work to the other three assistants. Each runs as a child workflow, with its own transcript.
import { asTool, createAssistant } from "everloop";
import { code } from "../code/app.js";
import { model } from "../model.js";
import { personal } from "../personal/app.js";
import { research } from "../research/app.js";

const team = createAssistant({
  name: "team",
  model,
  systemMessage:
    "You lead a team. Give each part of a request to the right colleague, all at once when the parts are " +
    "independent, and tell each all that they need. Then combine their answers.",
  tools: [
    asTool(research, {
      name: "researcher",
      description: "Answers from the building's energy notes, and draws charts.",
    }),
    asTool(code, { name: "programmer", description: "Writes and runs JavaScript." }),
    asTool(personal, { name: "organiser", description: "Keeps the user's to-do list, and knows the weather." }),
  ],
});

export default { assistants: [team] };
