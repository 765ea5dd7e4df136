import { AsyncLocalStorage } from "node:async_hooks";
import type { Dispatcher } from "undici";
import { EverloopError } from "../protocol/errors.js";

type Undici = typeof import("undici");
type ProxyVariable = "HTTP_PROXY" | "HTTPS_PROXY";
type Route = (direct: Dispatcher["dispatch"]) => Dispatcher["dispatch"];

/** Node's `fetch` gives up after five silent minutes, and a model on a CPU can take longer to read a prompt. */
const FETCH_SILENCE_LIMIT_MS = 300_000;

const proxyAgents = new Map<string, Dispatcher>();
const currentRoute = new AsyncLocalStorage<Route>();
let watchedDispatcher: Dispatcher | undefined;

/** Such a host is never proxied, because a proxy would take it for its own machine. */
export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])(:\d+)?$/i.test(host);
}

function readVariable(variable: ProxyVariable): string | undefined {
  return process.env[variable.toLowerCase()]?.trim() || process.env[variable]?.trim();
}

/** Whether a failure to reach `host` could be a proxy's. */
export function mayBeProxied(host: string): boolean {
  return !isLoopback(host) && Boolean(readVariable("HTTPS_PROXY") || readVariable("HTTP_PROXY"));
}

function proxyUrl(variable: ProxyVariable): string {
  const value = readVariable(variable);
  if (!value) return "";
  const url = value.includes("://") ? value : `http://${value}`;
  if (/^(https?|socks5):/i.test(url) && URL.canParse(url)) return url;
  // The value stays out of the message, since it can hold a password.
  throw new EverloopError(
    "INVALID_SETTINGS",
    `${variable} must be an http, https or socks5 address such as http://proxy.example.com:3128, with any password percent-encoded.`,
  );
}

function proxyAgent(undici: Undici, proxies: { httpProxy: string; httpsProxy: string }): Dispatcher {
  const key = JSON.stringify(proxies);
  // Many proxies allow a tunnel only to port 443, so plain HTTP goes without one.
  const agent = proxyAgents.get(key) ?? new undici.EnvHttpProxyAgent({ ...proxies, proxyTunnel: false });
  proxyAgents.set(key, agent);
  return agent;
}

/** Nothing when `fetch` already does what is needed, so that most processes never load undici. */
async function routeFor(silenceMs: number): Promise<{ undici: Undici; route: Route } | undefined> {
  const proxies = { httpProxy: proxyUrl("HTTP_PROXY"), httpsProxy: proxyUrl("HTTPS_PROXY") };
  const hasProxy = Boolean(proxies.httpProxy || proxies.httpsProxy);
  const timeouts = silenceMs > FETCH_SILENCE_LIMIT_MS && { headersTimeout: 0, bodyTimeout: 0 };
  if (!hasProxy && !timeouts) return undefined;
  // Whichever undici loads first supplies the process's dispatcher, and that must stay Node's own.
  new Headers();
  const undici = await import("undici");
  // An application that has set up a proxy itself may have given it certificates or credentials.
  const isProxied = undici.getGlobalDispatcher().constructor.name.endsWith("ProxyAgent");
  const proxy = hasProxy && !isProxied ? proxyAgent(undici, proxies) : undefined;
  const route: Route = (direct) => (options, handler) =>
    proxy && !isLoopback(new URL(String(options.origin)).host)
      ? proxy.dispatch({ ...options, ...timeouts }, handler)
      : direct({ ...options, ...timeouts }, handler);
  return { undici, route };
}

/**
 * Options with which `fetch` honours `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, and outlasts a silence of `silenceMs`.
 * @throws EverloopError `INVALID_SETTINGS`
 */
export async function fetchOptionsFor(silenceMs = 0): Promise<object> {
  const routing = await routeFor(silenceMs);
  return routing ? { dispatcher: routing.undici.getGlobalDispatcher().compose(routing.route) } : {};
}

/**
 * `fetchOptionsFor` for code that calls `fetch` itself, such as an AI SDK model. It applies to the requests that `send`
 * starts, and the rest of the process's requests go on as they did.
 */
export async function withProxy<T>(send: () => PromiseLike<T>, silenceMs = 0): Promise<T> {
  const routing = await routeFor(silenceMs);
  if (!routing) return send();
  const { undici, route } = routing;
  if (undici.getGlobalDispatcher() !== watchedDispatcher) {
    watchedDispatcher = undici
      .getGlobalDispatcher()
      .compose((direct) => (options, handler) => (currentRoute.getStore()?.(direct) ?? direct)(options, handler));
    undici.setGlobalDispatcher(watchedDispatcher);
  }
  return currentRoute.run(route, send);
}
