import { calls } from "everloop/testing";
import * as code from "../code/demo.js";
import * as personal from "../personal/demo.js";
import * as research from "../research/demo.js";
import { replying } from "../script.js";

const REQUEST = `Three things. ${research.QUESTION} ${code.TASK} ${personal.ERRAND}`;

export const messages = [REQUEST];
export const script = replying({
  [REQUEST]: [
    calls(
      ["researcher", { task: research.QUESTION }],
      ["programmer", { task: code.TASK }],
      ["organiser", { task: personal.ERRAND }],
    ),
    (...answers) => answers.map((answer, index) => `${index + 1}. ${answer}`).join("\n"),
  ],
  ...research.replies,
  ...code.replies,
  ...personal.replies,
});
