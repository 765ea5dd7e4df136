import { createAssistant } from "everloop";
import { MODEL } from "../work.ts";

export default { assistants: [createAssistant({ name: "cases", model: MODEL })] };
