import { Hono } from "hono";
import { etag } from "hono/etag";

const TYPES = {
  "index.html": "text/html; charset=utf-8",
  "main.js": "text/javascript; charset=utf-8",
  "style.css": "text/css; charset=utf-8",
  "icon.svg": "image/svg+xml",
};

/** Should markup ever reach the page, it could still run nothing, and no other site can frame an Approve button. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  "img-src 'self' data: https: http:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

/** The prebuilt console. Its files hold no data, so they need no token. */
export function consoleFiles(asksForToken: boolean): Hono {
  async function read(name: string): Promise<string> {
    const text = (await import("./console-bundle.js")).default[name] as string;
    return asksForToken && name === "index.html" ? text.replace('data-sign-in="app"', 'data-sign-in="token"') : text;
  }
  const files = new Hono();
  for (const [name, type] of Object.entries(TYPES)) {
    files.get(name === "index.html" ? "/console" : `/console/${name}`, etag(), async (c) =>
      c.body(await read(name), 200, {
        "content-type": type,
        "cache-control": "no-cache",
        "content-security-policy": POLICY,
        "referrer-policy": "no-referrer",
        "x-content-type-options": "nosniff",
      }),
    );
  }
  // The page's addresses are relative to its parent.
  return files.get("/console/", (c) => c.redirect("../console"));
}
