import type { MiddlewareHandler } from "hono";
import { cors } from "hono/cors";
import { z } from "zod";
import { EverloopError } from "../protocol/errors.js";

export const originSchema = z
  .url({ protocol: /^https?$/, error: 'Use an origin, such as "https://app.example.com"' })
  .transform((url) => new URL(url).origin);

function isCrossOrigin(request: Request, origin: string): boolean {
  // The browser's own word comes first, because a proxy may have changed the host.
  const site = request.headers.get("sec-fetch-site");
  if (site) return site !== "same-origin";
  return !URL.canParse(origin) || new URL(origin).host !== new URL(request.url).host;
}

/**
 * Refuses pages of other origins, except the listed ones. Leaving out the CORS headers would not be enough:
 * where `authorize` reads a cookie, a foreign form could still send a message or approve a call.
 */
export function guardOrigins(allowed: string[]): MiddlewareHandler {
  const share = cors({ origin: allowed, credentials: true, maxAge: 600 });
  return (c, next) => {
    const origin = c.req.header("origin");
    if (origin === undefined) return next();
    if (allowed.includes(origin)) return share(c, next);
    if (!isCrossOrigin(c.req.raw, origin)) return next();
    throw new EverloopError(
      "FORBIDDEN",
      `Pages at ${origin} may not call this server. Add that origin to allowedOrigins, or pass --allow-origin.`,
    );
  };
}
