export type { Access, Authorize } from "./access.js";
export { type AppOptions, createApp } from "./app.js";
export { type NodeHandler, nodeHandler } from "./node-handler.js";
export { type ServeOptions, type Server, serve } from "./serve.js";
export { bearerToken } from "./token.js";
