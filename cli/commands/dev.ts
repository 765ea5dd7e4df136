import { EverloopError } from "../../protocol/errors.js";
import type { DevFlags } from "../reload/messages.js";
import { superviseApp } from "../reload/supervisor.js";

export async function dev(path: string | undefined, flags: DevFlags): Promise<void> {
  if (path !== undefined && flags.model !== undefined) {
    throw new EverloopError("INVALID_ARGUMENT", "--model is for the general assistant. An app names its own models.");
  }
  if (path !== undefined && flags.reload) return superviseApp(path, flags);
  const { runDev } = await import("./run.js");
  const app =
    path === undefined
      ? (await import("../general-app.js")).generalApp(flags.model)
      : await (await import("../internals.js")).loadApp(path);
  await runDev(app, flags);
}
