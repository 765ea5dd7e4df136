import type { ConnectOptions } from "../client/index.js";

export interface GlobalOptions {
  home?: string;
  taskQueue?: string;
  json?: boolean;
}

/** Only the flags that were given, so that the rest leave an app's own options alone. */
export function settingsFrom({ home, taskQueue }: GlobalOptions): ConnectOptions {
  return { ...(home !== undefined && { home }), ...(taskQueue !== undefined && { taskQueue }) };
}
