// Runs a custom loop in place of the standard one: refine the user's objective, ask for confirmation, save.
import { createAssistant } from "everloop";
import { model } from "../model.js";
import { refineObjective } from "./loop.js";
import { strategies } from "./strategies.js";

const objective = createAssistant({ name: "objective", model, loop: refineObjective, strategies });

export default { assistants: [objective] };
