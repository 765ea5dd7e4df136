import { asTool, createAssistant } from "everloop";
import { lookUp } from "./look-up.js";

const researcher = createAssistant({ name: "researcher", model: "gpt-4o", tools: [lookUp] });

export default {
  assistants: [createAssistant({ name: "lead", model: "gpt-4o", memory: false, tools: [asTool(researcher)] })],
  onEvent: { "delegate.progressed": () => {}, "turn.finished": () => {} },
};
