export const FULL = {
  /** Everloop's context window. The peers send the whole conversation, and the model takes any length. */
  contextTokens: 128_000,
  warmUp: { turns: 40, capMs: 4000 },
  turn: { rounds: 8, turns: 5, capMs: 1000 },
  throughput: { sessions: 20, rounds: 3, turns: 2 },
  /** `reach` is how many neighbours count on either side of `early`. The others get as many samples as it does. */
  length: { early: 10, middle: 300, late: 3000, reach: 5, repeats: 5, peers: 200, capMs: 75_000, bulky: 10 },
  firstToken: { turns: 30 },
  streams: { sessions: 200, tokens: 750 },
  idle: { sessions: 5000, settleMs: 10_000, watchMs: 10_000 },
  recovery: { kills: 5, tokens: 300, longTokens: 3000 },
  chat: { sessions: 10, turns: 50, readers: 500, watchMs: 20_000 },
  start: { help: 9, dev: 3 },
};

export type Sizes = typeof FULL;

/** Shows that everything runs. Its figures judge nothing. */
export const QUICK: Sizes = {
  contextTokens: FULL.contextTokens,
  warmUp: { turns: 1, capMs: 1000 },
  turn: { rounds: 1, turns: 2, capMs: 1000 },
  throughput: { sessions: 2, rounds: 1, turns: 1 },
  length: { early: 2, middle: 6, late: 10, reach: 1, repeats: 1, peers: 4, capMs: 20_000, bulky: 2 },
  firstToken: { turns: 2 },
  streams: { sessions: 4, tokens: 30 },
  idle: { sessions: 8, settleMs: 500, watchMs: 1000 },
  recovery: { kills: 1, tokens: 400, longTokens: 10 },
  chat: { sessions: 1, turns: 3, readers: 5, watchMs: 1000 },
  start: { help: 1, dev: 1 },
};
