import { z } from "zod";
import { limit, pageSchema, readPage } from "../paging.js";
import { type Route, route } from "../route.js";
import * as schemas from "../schemas.js";

const FILE = "/sessions/:id/files/:path";

/** A model or a user wrote it, so a browser must never run it as a page of this origin. */
function download(path: string, mediaType: string, bytes: Buffer): Response {
  const name = encodeURIComponent(path.slice(path.lastIndexOf("/") + 1)).replace(
    /['()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16)}`,
  );
  const headers = {
    "content-type": /^[\w.+-]+\/[\w.+-]+$/.test(mediaType) ? mediaType : "application/octet-stream",
    "content-disposition": `attachment; filename*=UTF-8''${name}`,
    "content-security-policy": "sandbox; default-src 'none'",
  };
  return new Response(new Uint8Array(bytes), { headers });
}

export const fileRoutes: Route[] = [
  route(
    {
      method: "GET",
      path: "/sessions/:id/files",
      name: "listFiles",
      summary: "List the files in a session's workspace, by path",
      query: z.strictObject({
        limit,
        folder: z.string().optional(),
        after: z.string().default("").describe("The value of next from the page before."),
      }),
      returns: pageSchema(schemas.FileInfo, z.string()),
    },
    async ({ caller, params, query }) => {
      const all = await (await caller.session(params.id)).files.list(query.folder);
      const rest = all.filter(({ path }) => path > query.after);
      return readPage(
        query.limit,
        async (count) => rest.slice(0, count),
        ({ path }) => path,
      );
    },
  ),
  route(
    { method: "GET", path: FILE, name: "readFile", summary: "Download a file", bytes: "out" },
    async ({ caller, params: { id, path } }) => {
      const { files } = await caller.session(id);
      return download(path, (await files.info(path))?.mediaType ?? "", await files.read(path));
    },
  ),
  route(
    { method: "PUT", path: FILE, name: "writeFile", summary: "Create or replace a file with the body", bytes: "in" },
    async ({ caller, params, readBytes }) =>
      (await caller.usableSession(params.id)).files.write(params.path, await readBytes()),
  ),
  route({ method: "DELETE", path: FILE, name: "deleteFile", summary: "Delete a file" }, async ({ caller, params }) =>
    (await caller.usableSession(params.id)).files.delete(params.path),
  ),
];
