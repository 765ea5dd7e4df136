import { calls } from "everloop/testing";
import { type Replies, replying } from "../script.js";

export const ERRAND = "Put washing the solar panels on my to-do list.";
const PREFERENCE = "Remember that I drink green tea.";
const REMINDER = "Remind me to take a break.";
const WHEN = "In two seconds.";

export const replies: Replies = {
  [ERRAND]: [
    calls("add_todo", { title: "Wash the solar panels" }),
    calls("list_todos", {}),
    (_added, list) => `Your list: ${JSON.parse(list).map(({ title }: { title: string }) => title)}.`,
  ],
  [PREFERENCE]: [calls("remember", { fact: "The user drinks green tea." }), "Noted."],
  [REMINDER]: [calls("ask_user", { question: "When should I remind you?" })],
  [WHEN]: [
    calls("set_reminder", { text: "Take a break", after: { seconds: 2 } }),
    (reminder) => `I will remind you at ${JSON.parse(reminder).time}.`,
  ],
  "[Reminder] Take a break": [
    calls("recall", { query: "user drinks" }),
    (memories) => `Time for a break. I recall: ${JSON.parse(memories)[0].content}`,
  ],
};

export const messages = [ERRAND, PREFERENCE, REMINDER, WHEN];
export const script = replying(replies);
