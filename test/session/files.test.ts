import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { HttpAgent } from "@ag-ui/client";
import { createAssistant } from "everloop";
import { calls, fails } from "everloop/testing";
import { expect, test } from "vitest";
import { startServer, TOKEN } from "../server/support.js";
import { startApp, tool } from "../support/app.js";
import { temporaryFolder } from "../support/database.js";
import { pdfOf } from "../support/pdf.js";

const PDF = pdfOf("The total is 42 euros.");
const dataUrl = (type: string, bytes: Buffer) => `data:${type};base64,${bytes.toString("base64")}`;
const filePart = (filename: string, type: string, bytes: Buffer) =>
  ({ type: "file", file: { filename, file_data: dataUrl(type, bytes) } }) as const;
const png = (label: string) => Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), Buffer.from(label)]);
const imagePart = (label: string) =>
  ({ type: "image_url", image_url: { url: dataUrl("image/png", png(label)) } }) as const;
const DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document";
const BINARY = Buffer.from("504b0304ff00fe", "hex");

const withProviders = (providers: Record<string, object>, options = {}) => ({
  assistants: (provider) =>
    Object.entries(providers).map(([name, own]) =>
      createAssistant({ name, model: "gpt-4o", provider: { ...provider, ...own }, memory: false, ...options }),
    ),
});

test("a file is taken as bytes, base64, a Blob or a URL, and anything else is refused with the way to send it", async () => {
  const session = await (await startApp()).session();
  const path = join(temporaryFolder(), "on disk.pdf");
  writeFileSync(path, PDF);
  const given = [
    { name: "a.pdf", mediaType: "application/pdf", data: PDF },
    { name: "b.pdf", data: PDF.toString("base64").replace(/.{76}/g, "$&\r\n") },
    { data: new File([PDF], "c.pdf") },
    { data: dataUrl("application/octet-stream", PDF) },
    { data: pathToFileURL(path) },
    { name: "photo.jpg", mediaType: "image/jpeg", data: png("mislabelled") },
    { data: "https://example.com/d.pdf?key=1" },
  ];

  await session.processMessage({ text: "Read these.", files: given });

  expect((await session.getHistory())[0]?.content).toEqual([
    { type: "text", text: "Read these." },
    ...["a.pdf", "b.pdf", "c.pdf", "file.pdf", "on disk.pdf"].map((name) => filePart(name, "application/pdf", PDF)),
    imagePart("mislabelled"),
    { type: "file", file: { filename: "d.pdf", file_data: given[6]?.data, media_type: "application/pdf" } },
  ]);
  for (const data of [path, pathToFileURL(path).href, "some plain text", pathToFileURL(`${path}.gone`), 7 as never]) {
    await expect(session.send({ files: [{ data }] })).rejects.toMatchObject({ code: "INVALID_MESSAGE" });
  }
  const half = { data: Buffer.alloc(17 * 2 ** 20) };
  await expect(session.send({ files: [half, half] })).rejects.toMatchObject({ code: "TOO_LARGE" });
});

test("each API gets a file as a file where it takes that kind, and otherwise its text or a note", async () => {
  const providers = { chat: { api: "chat" }, responses: { api: "responses" }, local: { preset: "ollama" } };
  const receipt = filePart("receipt.pdf", "application/pdf", pdfOf("Paid in full."));
  const app = await startApp({
    ...withProviders(providers, { tools: [tool("fetch_receipt", () => receipt)] }),
    model: ({ step }) => (step === 0 ? calls("fetch_receipt") : "Read."),
  });
  const files = [
    { name: "bill.pdf", data: PDF },
    { name: "prices.csv", data: Buffer.from("\uFEFFcafé,3", "utf16le") },
    { name: "main.ts", data: Buffer.from("export {};") },
    { name: "plan.docx", data: BINARY },
    { data: "https://example.com/far.pdf" },
  ];
  const sentTo = async (name: string) => {
    await (await app.client.startSession(name, name)).processMessage({ files });
    return app.model.requests.at(-1);
  };
  const text = (words: string) => ({ type: "text", text: expect.stringContaining(words) });

  const chat = await sentTo("chat");
  expect(chat?.messages[0]?.content).toEqual([
    filePart("bill.pdf", "application/pdf", PDF),
    text("café,3"),
    text("export {};"),
    text('"plan.docx"'),
    text("https://example.com/far.pdf"),
  ]);
  expect(chat?.messages.at(-1)).toMatchObject({ role: "user", content: expect.arrayContaining([receipt]) });

  const input = (await sentTo("responses"))?.body.input as { content: unknown; output: unknown }[];
  expect(input[0]?.content).toMatchObject([
    { type: "input_file", filename: "bill.pdf", file_data: dataUrl("application/pdf", PDF) },
    { type: "input_text" },
    { type: "input_text" },
    { type: "input_file", filename: "plan.docx", file_data: dataUrl(DOCX, BINARY) },
    { type: "input_file", file_url: "https://example.com/far.pdf" },
  ]);
  expect(input.at(-1)?.output).toEqual([{ type: "input_file", ...receipt.file }]);

  const local = await sentTo("local");
  expect(local?.messages[0]?.content).toContain("The total is 42 euros.");
  expect(local?.toolResults[0]).toContain("Paid in full.");
});

test("a long file is clipped beside the question, and the model can search and read the rest", async () => {
  const log = `${"línea 😀\n".repeat(60_000)}the needle${"\nmore".repeat(60_000)}`;
  const app = await startApp({
    assistant: { contextTokens: 8000 },
    model: ({ step, toolResults }) =>
      [
        calls("read_result", { id: 0, search: "NEEDLE" }),
        calls("read_result", { id: 0, offset: Number(/At (\d+)/.exec(toolResults[0] ?? "")?.[1]), length: 11 }),
        toolResults[1],
      ][step],
  });
  const files = [log, "a short note"].map((text, index) => ({ name: `${index}.log`, data: Buffer.from(text) }));

  const { response } = await (await app.session()).processMessage({ text: "Find it.", files });

  expect(app.model.requests[0]?.userText).toMatch(/^Find it\..*left out here.*offset 9\..*a short note/s);
  expect(app.model.requests[0]?.userText.length).toBeLessThan(30_000);
  expect(response).toMatch(/:\nneedle\nmore$/);
});

test("what a provider rejects is withheld alone, once, and the turn goes on", async () => {
  const link = { type: "image_url", image_url: { url: "https://example.com/signed.png" } } as const;
  const bill = filePart("bill.pdf", "application/pdf", PDF);
  const broken = new Map<object, string>();
  const app = await startApp({
    model: ({ messages }) => {
      const found = [...broken].find(([part]) => JSON.stringify(messages).includes(JSON.stringify(part)));
      return found ? fails(400, found[1]) : "Seen.";
    },
  });
  const session = await app.session();
  const attached = () => app.model.requests.at(-1)?.messages.flatMap(({ content }) => content);
  const requestsFor = async (message: Parameters<typeof session.send>[0]) => {
    const before = app.model.requests.length;
    const { id, usage } = await session.processMessage(message);
    const warnings = (await session.turn(id).pastEvents()).filter(({ type }) => type === "warning.raised");
    return { count: app.model.requests.length - before, warnings: warnings.length, usage };
  };
  await session.processMessage([link, imagePart("a"), bill]);

  broken.set(link, `Error while downloading ${link.image_url.url}.`);
  expect(await requestsFor([imagePart("b")])).toMatchObject({ count: 2, warnings: 1 });

  broken.set(imagePart("c"), "Could not process image.").set(bill, "The file is corrupted.");
  expect(await requestsFor([imagePart("c"), imagePart("d")])).toMatchObject({ warnings: 1 });

  expect(await requestsFor("And now?")).toMatchObject({ count: 1, warnings: 0 });
  expect(attached()?.filter((part) => typeof part === "object" && part?.type !== "text")).toEqual(
    ["a", "b", "d"].map(imagePart),
  );
  expect(attached()).toContainEqual({ type: "text", text: expect.stringContaining("The total is 42 euros.") });
  expect((await session.getHistory())[0]?.content).toEqual([link, imagePart("a"), bill]);
});

test("an image is not blamed for a request that fails without it too, and a model without sight still answers", async () => {
  let refusal = () => fails(400, "Unknown parameter: 'seed'.");
  const app = await startApp({ model: (request) => refusal(request) });
  const session = await app.session();
  await expect(session.processMessage([imagePart("a")])).rejects.toMatchObject({ code: "PROVIDER_BAD_REQUEST" });

  refusal = () => "Fine.";
  await session.processMessage("Again");
  expect(app.model.requests.at(-1)?.messages[0]?.content).toEqual([imagePart("a")]);

  refusal = ({ body }) =>
    JSON.stringify(body).includes("image_url") ? fails(500, "image input is not supported") : "Blind.";
  expect(await session.processMessage("hi")).toMatchObject({ response: "Blind." });
});

test("a file that is too large for the provider goes as text, and the conversation is not compacted for it", async () => {
  const app = await startApp({
    model: ({ body }) => (JSON.stringify(body).includes("file_data") ? fails(413, "Request too large.") : "Read."),
  });
  const session = await app.session();
  await session.processMessage("Earlier");

  await session.processMessage({ files: [{ name: "bill.pdf", data: PDF }] });

  const contents = app.model.requests.at(-1)?.messages.map(({ content }) => content);
  expect(contents).toEqual(["Earlier", "Read.", expect.stringContaining("The total is 42 euros.")]);
});

test("files come in over HTTP and from AG-UI, a tool's go back out, and no request reads the server's disk", async () => {
  const bill = filePart("bill.pdf", "application/pdf", PDF);
  const app = await startApp({
    assistant: { tools: [tool("fetch_bill", () => bill)] },
    model: ({ step }) => (step === 0 ? calls("fetch_bill") : "Read."),
  });
  const api = await startServer(app.client);
  const session = await app.session();
  const post = (data: string) =>
    api.call("POST", `/sessions/${session.id}/messages?wait=true`, { files: [{ name: "bill.pdf", data }] });
  const source = { type: "data", mimeType: "application/pdf", value: PDF.toString("base64") } as const;
  const document = { type: "document", source, metadata: { filename: "bill.pdf" } } as const;
  const agent = new HttpAgent({
    url: `${api.url}/v1/ag-ui/helper`,
    headers: { authorization: `Bearer ${TOKEN}` },
    initialMessages: [{ id: "1", role: "user", content: [document] }],
  });

  expect(await post(source.value)).toMatchObject({ status: 200 });
  await agent.runAgent();

  expect((await api.get(`/sessions/${session.id}/history`)).items[0].message.content).toEqual([bill]);
  expect(app.model.requests.at(-1)?.messages[0]?.content).toEqual([bill]);
  expect(agent.messages.find(({ role }) => role === "tool")?.content).toContainEqual(document);
  for (const data of [import.meta.url, fileURLToPath(import.meta.url)]) {
    expect(await post(data)).toMatchObject({ status: 400 });
  }
});
