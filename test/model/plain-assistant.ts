import { createAssistant } from "everloop";

export default (provider) => [createAssistant({ name: "helper", model: "gpt-4o", provider, memory: false })];
