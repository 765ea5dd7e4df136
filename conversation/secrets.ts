// Takes keys and passwords out of text that others wrote, such as an error's message or a program's output.
const SECRET_NAME = /key|token|secret|passw|passphrase|credential|authorization|cookie|^(auth|pass)$/i;
const SIGNATURE = /signature|^sig$/i;
// Hiding a short value such as "1" or "true" would garble ordinary output.
const SHORTEST_SECRET = 8;
/** Longer than any part of a UUID or a date, which are seldom secret. */
const SHORTEST_RANDOM_RUN = 13;
const HIDDEN = "[redacted]";

// The lengths are bounded, so that no text takes more than linear time. People leave "@" unescaped in passwords.
const URL_USER = /:\/\/([^\s/?#"]{1,2000})@/g;
const URL_PARAMETER = /([?&;])([\w.-]{1,64})=([^\s&;#"']+)/g;
const CONNECTION_PASSWORD = /\b(password|pwd)=(?:'[^']{0,500}'|[^\s&;#"']+)/gi;
const BEARER = /\bBearer [\w+/=.~-]{16,}/g;

export type Redact = (text: string) => string;

/** A single word with a long run of letters and digits mixed counts as a key under any name. */
function looksLikeKey(value: string): boolean {
  const isRandom = (run: string): boolean => run.length >= SHORTEST_RANDOM_RUN && /\d/.test(run) && /\D/.test(run);
  return /^[\w+=.~-]{1,4096}$/.test(value) && value.split(/[^a-z\d]/i).some(isRandom);
}

function passwordsIn(text: string): string[] {
  return [...text.matchAll(URL_USER)].flatMap(([, user = ""]) => /:(.*)/.exec(user)?.[1] ?? []);
}

/**
 * Hides the secrets among these values, at any depth, also where the text has them escaped for a URL or for JSON.
 * `byShape` adds what only looks like a key. That suits errors, but in results it would hide ids that the model needs.
 */
export function redactorFor(values: Record<string, unknown> = {}, { byShape = false } = {}): Redact {
  const seen = new Set<object>();
  function secretsIn(value: unknown, isNamedSecret: boolean): string[] {
    if (typeof value === "string" || value instanceof URL) {
      const text = String(value);
      const isSecret = isNamedSecret || (byShape && looksLikeKey(text));
      return isSecret ? [text.replace(/^(Bearer|Basic) /i, "")] : passwordsIn(text);
    }
    // An `env` may hold a whole client, which is not data and may lead anywhere.
    const isData =
      Array.isArray(value) || (value instanceof Object && Object.getPrototypeOf(value) === Object.prototype);
    if (!isData || seen.has(value)) return [];
    seen.add(value);
    return Object.entries(value).flatMap(([name, item]) => secretsIn(item, isNamedSecret || SECRET_NAME.test(name)));
  }
  const secrets = secretsIn({ ...values }, false)
    .filter((value) => value.length >= SHORTEST_SECRET)
    .flatMap((value) => [value, encodeURIComponent(value.toWellFormed()), JSON.stringify(value).slice(1, -1)]);
  const longestFirst = [...new Set(secrets)].sort((a, b) => b.length - a.length);
  return (text) => longestFirst.reduce((rest, secret) => rest.replaceAll(secret, HIDDEN), text);
}

/** Hides what is a credential by its place: in a URL or a connection string, or after "Bearer". */
export function redactCredentials(text: string): string {
  return text
    .replace(URL_USER, `://${HIDDEN}@`)
    .replace(URL_PARAMETER, (whole, mark: string, name: string) =>
      SECRET_NAME.test(name) || SIGNATURE.test(name) ? `${mark}${name}=${HIDDEN}` : whole,
    )
    .replace(CONNECTION_PASSWORD, `$1=${HIDDEN}`)
    .replace(BEARER, `Bearer ${HIDDEN}`);
}
