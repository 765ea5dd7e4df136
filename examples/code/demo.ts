import { calls } from "everloop/testing";
import { type Replies, replying } from "../script.js";

export const TASK = "Which number below 1000 takes the most Collatz steps to reach 1?";

const program = (start: number): string => `let best = { n: 1, steps: 0 };
for (let n = ${start}; n < 1000; n++) {
  let steps = 0;
  for (let x = n; x !== 1; steps++) x = x % 2 ? 3 * x + 1 : x / 2;
  if (steps > best.steps) best = { n, steps };
}
best`;

export const replies: Replies = {
  [TASK]: [
    // 0 never reaches 1, so the sandbox stops this one.
    calls("run_javascript", { code: program(0) }),
    calls("run_javascript", { code: program(1) }),
    (_stopped, outcome) => {
      const { n, steps } = JSON.parse(JSON.parse(outcome).result);
      return `${n}, with ${steps} steps. My first try began at 0, which never ends.`;
    },
  ],
};

export const messages = [TASK];
export const script = replying(replies);
