import { createHash } from "node:crypto";

const ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/** Nine letters or digits: the one form that every provider accepts. */
export function mintCallId(seed: string): string {
  const bytes = createHash("sha256").update(seed).digest().subarray(0, 9);
  return Array.from(bytes, (byte) => ALPHABET[byte % ALPHABET.length]).join("");
}

const FORMS = { any: /^[\w-]{1,40}$/, nine_characters: /^[A-Za-z0-9]{9}$/ };

export interface IdRule {
  form: keyof typeof FORMS;
  /** Messages with this replay mark get their provider's own ids back. */
  mark?: string;
}

/** Chooses the ids of one request's calls. An id depends only on the calls before it, so a request's start is stable. */
export class WireIds {
  private readonly used = new Set<string>();

  constructor(private readonly form: keyof typeof FORMS) {}

  /** A provider gets back the id that it made, because its signatures and chat template may refer to it. */
  next(storedId: string, providersOwnId: string | undefined): string {
    const ownFits = providersOwnId && (this.form === "any" || FORMS[this.form].test(providersOwnId));
    let id = ownFits && !this.used.has(providersOwnId) ? providersOwnId : storedId;
    if (id !== providersOwnId && !FORMS[this.form].test(id)) id = mintCallId(id);
    for (let repeat = 0; this.used.has(id); repeat++) id = mintCallId(`${id}/${this.used.size}/${repeat}`);
    this.used.add(id);
    return id;
  }
}
