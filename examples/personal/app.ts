// Keeps a to-do list, remembers what it is told, and wakes itself for reminders.
import { createAssistant } from "everloop";
import { askUser, dateTime, forget, recall, remember, reminderTools, todoTools, weatherTool } from "everloop/tools";
import { model } from "../model.js";

export const personal = createAssistant({
  name: "personal",
  model,
  systemMessage:
    "You are a personal assistant. Be brief. Check the date before you use one, and ask when a detail is missing.",
  tools: [...todoTools, ...reminderTools, remember, recall, forget, dateTime, weatherTool(), askUser],
});

export default { assistants: [personal] };
