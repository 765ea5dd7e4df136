import { type Files, filesIn } from "../conversation/workspace/files.js";
import type { Scope } from "../prisma/store/scope.js";
import { rootIdOf } from "../prisma/store/sessions.js";
import { changeFiles, listFiles, readFile } from "../prisma/store/workspace.js";
import type { SessionLink } from "./session-link.js";

/** Each change is a transaction of its own, and needs neither Temporal nor a worker. */
export function filesOf(link: SessionLink): Files {
  const read = <T>(work: (root: Scope) => Promise<T>): Promise<T> =>
    link.read(async (scope, session) => work({ ...scope, sessionId: await rootIdOf(scope, session) }));
  return filesIn({
    list: (path) => read((root) => listFiles(root, path)),
    read: (path) => read((root) => readFile(root, path)),
    change: (path, change) =>
      link.inOrder(() => link.write((tx) => tx.inRoot((root) => changeFiles(root, new Map([[path, [change]]]))))),
  });
}
