import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

export const SIGNATURE = "c2lnbmVk";
const UNSIGNED = "skip_thought_signature_validator";

const count = (content, field) => content?.parts.filter((part) => part[field]).length ?? 0;

/** What Gemini's own API answers with 400. */
function faultOf({ contents, tools, generationConfig }) {
  if (contents[0]?.role !== "user") return "Please ensure that function call turn comes immediately after a user turn.";
  if (contents.some(({ parts }) => parts.length === 0)) return "contents.parts must not be empty.";
  if (tools?.some((tool) => tool.functionDeclarations) && generationConfig.responseMimeType) {
    return "Function calling with a response mime type: 'application/json' is unsupported";
  }
  for (const [index, content] of contents.entries()) {
    const call = content.parts.find((part) => part.functionCall);
    if (call && ![SIGNATURE, UNSIGNED].includes(call.thoughtSignature))
      return "Function call is missing a thought_signature.";
    if (count(content, "functionCall") !== count(contents[index + 1], "functionResponse")) {
      return "Please ensure that the number of function response parts is equal to the number of function call parts.";
    }
  }
}

/** Each reply is a candidate's list of parts, a whole candidate, or `{ status, error }`. */
export async function startGemini(replies) {
  const [bodies, faults] = [[], []];
  const server = createServer(async (request, response) => {
    const body = await json(request);
    const message = faultOf(body);
    if (message) faults.push(message);
    const reply = message
      ? { status: 400, error: { code: 400, message, status: "INVALID_ARGUMENT" } }
      : replies[bodies.push(body) - 1];
    if (reply.error) return response.writeHead(reply.status).end(JSON.stringify({ error: reply.error }));
    const { parts, ...ending } = Array.isArray(reply) ? { parts: reply } : reply;
    const chunks = parts.map((part) => ({ candidates: [{ content: { role: "model", parts: [part] } }] }));
    const usageMetadata = {
      promptTokenCount: 20,
      cachedContentTokenCount: 8,
      candidatesTokenCount: 5,
      thoughtsTokenCount: 3,
    };
    chunks.push({ candidates: [{ finishReason: "STOP", ...ending }], usageMetadata });
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    baseURL: `http://127.0.0.1:${server.address().port}/v1beta`,
    bodies,
    faults,
    [Symbol.asyncDispose]: async () => server.close().closeAllConnections(),
  };
}
