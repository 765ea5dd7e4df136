// A replay's result for people: as lines for a terminal, and as one web page that loads nothing and has no script.
import { diffWordsWithSpace } from "diff";
import { html, raw } from "hono/html";
import type { Usage } from "../protocol/usage.js";
import type { ReplayedTurn, ReplayResult, TurnAnswer } from "../testing/index.js";

type Markup = ReturnType<typeof html>;

/** Past this many changed words, marking them takes long and shows nothing. */
const MOST_EDITS = 500;
const KINDS = { calls: "other calls", refused: "a call is refused", outcome: "another ending", reply: "another reply" };

const STYLE = `
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; --line: #8884; }
body { max-width: 75rem; margin: 2rem auto; padding: 0 1rem; }
details { border: 1px solid var(--line); border-radius: 8px; margin: 1rem 0; padding: .75rem 1rem; }
summary { cursor: pointer; overflow-wrap: anywhere; }
h3 { font-size: 1rem; margin: 0; }
small { font-weight: normal; opacity: .75; }
.text, li { white-space: pre-wrap; overflow-wrap: anywhere; unicode-bidi: plaintext; }
blockquote { margin: .75rem 0; padding-left: .75rem; border-left: 3px solid var(--line); }
.sides { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(18rem, 100%), 1fr)); gap: 1.5rem; }
.calls { font: 13px/1.6 ui-monospace, monospace; list-style: none; padding: 0; }
del, .fails { background: #e5484d38; } ins, .passes { background: #30a46c38; }
.fails, .passes { border-radius: 4px; padding: .1rem .4rem; }
del, ins { text-decoration: none; }`;

export function describeUsage({ totalTokens, cost }: Usage): string {
  const tokens = `${totalTokens.toLocaleString("en")} tokens`;
  return cost === undefined ? tokens : `${tokens}, cost ${cost.toLocaleString("en", { maximumSignificantDigits: 4 })}`;
}

export function labelOf({ divergence, failures }: ReplayedTurn): string {
  if (divergence) return `${KINDS[divergence.kind]} at step ${divergence.step}`;
  return failures.length > 0 ? "the same, but it fails" : "the same";
}

/** What the divergence does not say already. */
export function notesOn({ failures, verdict }: ReplayedTurn): string[] {
  const rated =
    verdict && verdict.rating !== "worse"
      ? [`The judge finds the reply ${verdict.rating === "same" ? "the same" : "better"}: ${verdict.reason}`]
      : [];
  return [...rated, ...failures.filter((failure) => !failure.startsWith("At step "))];
}

export function summarize({ turns, skipped }: ReplayResult): string[] {
  const count = (has: (turn: ReplayedTurn) => unknown): number => turns.filter(has).length;
  const [same, failing, untold] = [
    count(({ same }) => same),
    count(({ failures }) => failures.length > 0),
    count(({ withoutMemories }) => withoutMemories),
  ];
  const reasons = [...new Set(skipped.map(({ reason }) => reason))];
  return [
    `Turns replayed: ${turns.length}. Same: ${same}. Different: ${turns.length - same}. Failing: ${failing}.`,
    ...reasons.map(
      (reason) => `Skipped: ${skipped.filter((turn) => turn.reason === reason).length}, because ${reason}.`,
    ),
    ...(untold > 0
      ? [`Without memories: ${untold}, because exports, forks and turns of 0.1.0 do not say what was recalled.`]
      : []),
  ];
}

function markedReplies(before: string, after: string): [Markup, Markup] {
  const parts = diffWordsWithSpace(before, after, { maxEditLength: MOST_EDITS });
  if (!parts) return [html`${before}`, html`${after}`];
  return [
    html`${parts.map(({ added, removed, value }) => (removed ? html`<del>${value}</del>` : added ? "" : value))}`,
    html`${parts.map(({ added, removed, value }) => (added ? html`<ins>${value}</ins>` : removed ? "" : value))}`,
  ];
}

function side(title: "Before" | "After", answer: TurnAnswer, other: TurnAnswer, reply: Markup): Markup {
  const describe = ({ tool, input }: TurnAnswer["calls"][number]): string => `${tool} ${JSON.stringify(input)}`;
  const shared = new Set(other.calls.map(describe));
  const calls = answer.calls.map((call) => {
    const text = describe(call);
    const marked = shared.has(text) ? text : title === "Before" ? html`<del>${text}</del>` : html`<ins>${text}</ins>`;
    return html`<li>${call.step}. ${marked}${call.problem && html`<br><small>${call.problem}</small>`}</li>`;
  });
  return html`<section><h3>${title} <small>${answer.outcome}, ${describeUsage(answer.usage)}</small></h3>
<ul class="calls">${calls}</ul><div class="text">${reply}</div></section>`;
}

function card(turn: ReplayedTurn): Markup {
  const { before, failures, feedback } = turn;
  const [was, is] = markedReplies(before.response, turn.response);
  const given = feedback
    ? [`Feedback: ${[feedback.score, feedback.comment].filter((part) => part !== undefined).join(", ")}`]
    : [];
  return html`<details ${turn.same && failures.length === 0 ? "" : "open"}>
<summary><b class="${failures.length > 0 ? "fails" : "passes"}">${labelOf(turn)}</b> ${turn.sessionId} <small>${turn.id}</small></summary>
<blockquote class="text">${turn.message}</blockquote>
<div class="sides">${side("Before", before, turn, was)}${side("After", turn, before, is)}</div>
<ul>${[...given, ...notesOn(turn)].map((line) => html`<li>${line}</li>`)}</ul></details>\n`;
}

/** Failing turns come first, then those that differ. */
export function toPage(result: ReplayResult): string {
  const rank = ({ failures, same }: ReplayedTurn): number => (failures.length > 0 ? 0 : same ? 2 : 1);
  const { before, after } = result.usage;
  return String(html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Replay</title><style>${raw(STYLE)}</style></head>
<body><h1>Replay</h1>${summarize(result).map((line) => html`<p>${line}</p>`)}
<p>Before: ${describeUsage(before)}. After: ${describeUsage(after)}.</p>
${result.turns.toSorted((a, b) => rank(a) - rank(b)).map(card)}</body></html>\n`);
}
