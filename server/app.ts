import type { HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import { z } from "zod";
import type { Client } from "../client/index.js";
import { functionSchema, validate } from "../conversation/validate.js";
import { EverloopError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import { type Authorize, Caller } from "./access.js";
import { consoleFiles } from "./console-files.js";
import { failureResponse } from "./failures.js";
import { describeApi } from "./openapi.js";
import { guardOrigins, originSchema } from "./origins.js";
import { agUiRoute } from "./routes/ag-ui.js";
import { chatRoutes } from "./routes/chat.js";
import { eventRoutes } from "./routes/events.js";
import { fileRoutes } from "./routes/files.js";
import { handoverRoutes } from "./routes/handover.js";
import { memoryRoutes } from "./routes/memory.js";
import { outboxRoutes } from "./routes/outbox.js";
import { rewindRoutes } from "./routes/rewind.js";
import { scheduleRoutes } from "./routes/schedules.js";
import { sessionRoutes } from "./routes/sessions.js";
import { turnRoutes } from "./routes/turns.js";
import { usageRoute } from "./routes/usage.js";
import { userRoutes } from "./routes/users.js";
import { waitRoutes } from "./routes/waits.js";
import { type RequestRates, Throttle } from "./throttle.js";
import { isTokenCheck } from "./token.js";

export interface AppOptions {
  authorize: Authorize;
  /** What comes before `/v1` and `/console`, where the server does not take it off: `/api` in a Next.js route. */
  basePath?: string;
  /** The origins whose pages may call the API, such as `https://app.example.com`. Default: none. */
  allowedOrigins?: string[];
  /** Default: 48 MB, which holds the largest image in base64. */
  maxBodyBytes?: number;
  /** What a caller may send to this process. Default: 3,000 for each user, and 120,000 for all other callers. */
  requestsPerMinute?: Partial<RequestRates>;
}

const optionsSchema = z.strictObject({
  authorize: functionSchema<Authorize>(),
  basePath: z
    .string()
    .regex(/^(\/[\w.~-]+)*\/?$/, 'Use a path, such as "/api"')
    .default("/"),
  allowedOrigins: z.array(originSchema).default([]),
  maxBodyBytes: z
    .int()
    .positive()
    .default(LIMITS.contentBytes * 1.5),
  requestsPerMinute: z
    .strictObject({
      user: z.int().positive().default(LIMITS.userRequestsPerMinute),
      operator: z.int().positive().default(LIMITS.operatorRequestsPerMinute),
    })
    .prefault({}),
});

const ROUTES = [
  ...sessionRoutes,
  ...turnRoutes,
  ...rewindRoutes,
  ...waitRoutes,
  ...handoverRoutes,
  ...fileRoutes,
  ...eventRoutes,
  ...memoryRoutes,
  ...outboxRoutes,
  ...scheduleRoutes,
  usageRoute,
  ...userRoutes,
  ...chatRoutes,
  agUiRoute,
];

/**
 * The API under `/v1` and the console at `/console`, as a Hono app to mount in a server of your own. Given a function
 * such as `sharedClient`, it asks that for the client at each request, so that loading the module opens nothing.
 * @example
 * import { Hono } from "hono";
 *
 * declare function signedInUser(request: Request): Promise<{ userId: string } | undefined>;
 * export default new Hono().route("/assistant", createApp(client, { authorize: signedInUser }));
 */
export function createApp(client: Client | (() => Promise<Client>), options: AppOptions): Hono {
  const { authorize, basePath, allowedOrigins, maxBodyBytes, requestsPerMinute } = validate(
    optionsSchema,
    options,
    "INVALID_SETTINGS",
    "An option of the server",
  );
  const throttle = new Throttle(requestsPerMinute);
  const api = new Hono<{ Bindings: Partial<HttpBindings>; Variables: { everloopCaller: Caller } }>();
  api.onError((error) => failureResponse(error));
  api.use(async (c, next) => {
    await next();
    c.header("cache-control", "no-store");
    c.header("x-content-type-options", "nosniff");
  });
  api.use(guardOrigins(allowedOrigins));
  api.use(async (c, next) => {
    const access = await authorize(c.req.raw, c.env?.incoming);
    c.set("everloopCaller", Caller.admit(typeof client === "function" ? await client() : client, access));
    throttle.count(c.var.everloopCaller);
    await next();
  });

  for (const route of ROUTES)
    api.on(route.method, route.path.replace(/:path$/, ":path{.+}"), (c) => {
      const caller = c.var.everloopCaller;
      return throttle.whileOpen(caller.userId, c.req.raw, () => route.answer(c, caller, maxBodyBytes));
    });
  api.get("/openapi.json", (c) => c.json(describeApi(ROUTES)));
  api.all("*", ({ req }) => {
    throw new EverloopError("NOT_FOUND", `There is no route ${req.method} ${req.path}. /v1/openapi.json lists them.`);
  });
  return new Hono()
    .basePath(basePath)
    .route("/v1", api)
    .route("/", consoleFiles(isTokenCheck(authorize)));
}
