// What `everloop` is in the server bundles of Next.js: all but the worker, whose native code cannot be bundled.
import { EverloopError } from "./protocol/errors.js";

export * from "./assistant/index.js";
export * from "./client/index.js";
export { estimateTokens } from "./conversation/tokens.js";

function refuseWorker(): never {
  throw new EverloopError(
    "INVALID_SETTINGS",
    'A worker cannot run in a Next.js bundle. Run "everloop worker" beside Next.js and use sharedClient() here, or add "everloop" to serverExternalPackages.',
  );
}

export { refuseWorker as everloopPlugin, refuseWorker as startEverloop };
