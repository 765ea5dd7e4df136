import { type Route, route } from "../route.js";

/** A failure breaks the stream off, so that no reader takes a part for the whole. */
function streamLines(lines: AsyncGenerator<string>): Response {
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { done, value } = await lines.next();
      if (done) controller.close();
      else controller.enqueue(Buffer.from(`${value}\n`));
    },
    cancel: async () => void (await lines.return(undefined)),
  });
  return new Response(body, { headers: { "content-type": "application/jsonl", "content-disposition": "attachment" } });
}

export const userRoutes: Route[] = [
  route(
    {
      method: "GET",
      path: "/users/:userId/export",
      name: "exportUser",
      summary: "Everything about a user, as JSON Lines. For operators.",
      bytes: "out",
    },
    async ({ caller, params }) => streamLines((await caller.user(params.userId)).export()),
  ),
  route(
    {
      method: "DELETE",
      path: "/users/:userId",
      name: "eraseUser",
      summary: "Erase a user's sessions, memories, tasks and schedules. For operators.",
    },
    async ({ caller, params }) => (await caller.user(params.userId)).erase(),
  ),
];
