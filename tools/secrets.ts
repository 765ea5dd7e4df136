const SECRET_NAME = /key|token|secret|passw|credential|authorization|cookie/i;
// Hiding a short value such as "1" or "true" would garble ordinary output.
const SHORTEST_SECRET = 8;

export type Redact = (text: string) => string;

/** Hides the secrets among the variables or headers given to another program, which may well print them. */
export function redactorFor(values: Record<string, string | undefined> = {}): Redact {
  const secrets = Object.entries(values)
    .flatMap(([name, value]) => (value && SECRET_NAME.test(name) ? [value.replace(/^(Bearer|Basic) /i, "")] : []))
    .filter((value) => value.length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length);
  return (text) => secrets.reduce((rest, secret) => rest.replaceAll(secret, "[redacted]"), text);
}
