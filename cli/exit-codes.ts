export const EXIT = {
  ok: 0,
  failed: 1,
  usage: 2,
  /** The turn has no full answer: it was cancelled, refused or cut short, or it still waits for an approval. */
  incomplete: 3,
  interrupted: 130,
} as const;
