// The work that every contender does. It imports nothing, so that both packages can use it.

export const MODEL = "scripted";
export const SYSTEM_MESSAGE = "You answer questions about cases. Look up the records first.";
export const TOOL = { name: "lookup", description: "Fetches one record of a case." };
export const TOOL_CALLS = 3;
export const MODEL_CALLS = TOOL_CALLS + 1;
export const GREETING = "Hello.";

const RESULT_LENGTH = 2048;
const REPLY_LENGTH = 300;
/** In a session whose id holds this word, messages, results and replies have `BULKY_LENGTH` characters. */
export const BULKY = "bulky";
export const BULKY_LENGTH = 20_480;

/** Milliseconds on the system's monotonic clock, which all processes share. */
export function now(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

/** Varied, so that a database that compresses gains about as much as it would on real text. */
const PROSE = ((): string => {
  const syllables = "ta re mon dis al ve cor pen si lu ga ter on bi sha ne ro ful ment ka".split(" ");
  let seed = 1;
  const pick = (range: number): number => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % range;
  };
  const word = (): string => Array.from({ length: 1 + pick(3) }, () => syllables[pick(syllables.length)]).join("");
  return Array.from({ length: 30_000 }, word).join(" ");
})();

export function proseFor(key: string, length: number): string {
  let start = 0;
  for (const character of key) start = (start * 131 + character.charCodeAt(0)) % (PROSE.length - BULKY_LENGTH);
  return `${`${key} ${PROSE.slice(start, start + length)}`.slice(0, length - 1)}.`;
}

/** Names one turn of one session in the message, the tool calls and the reply. */
export function tagOf(session: string, turn: number): string {
  return `${session}#${turn}`;
}

export function messageFor(tag: string): string {
  const attachment = tag.includes(BULKY) ? `${proseFor(tag, BULKY_LENGTH)} ` : "";
  return `${attachment}What do the records say about case <${tag}>?`;
}

export function resultFor(key: string): string {
  return proseFor(key, key.includes(BULKY) ? BULKY_LENGTH : RESULT_LENGTH);
}

export function replyFor(tag: string): string {
  return proseFor(tag, tag.includes(BULKY) ? BULKY_LENGTH : REPLY_LENGTH);
}

/** Asks for `tokens` tokens at 50 a second, which begin once `together` such requests are open. */
export function streamRequest(tokens: number, together: number): string {
  return `Stream ${tokens} tokens beside ${together} sessions.`;
}
