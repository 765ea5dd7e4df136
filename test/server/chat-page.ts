import * as ai6 from "ai";
import * as ai7 from "ai-7";
import { expect } from "vitest";
import { TOKEN } from "./support.js";

export const versions = [
  { version: 6, sdk: ai6 },
  { version: 7, sdk: ai7 as unknown as typeof ai6 },
];

interface PageOptions extends Partial<ai6.ChatInit<ai6.UIMessage>> {
  id: string;
  query?: Record<string, string>;
  token?: string;
  /** With `false`, the page has nothing but the SDK's defaults. */
  recovers?: boolean;
}

/** The class behind `useChat`, with a state that copies as React's does. It starts from the stored conversation. */
export async function openPage(
  sdk: typeof ai6,
  url: string,
  { query, token = TOKEN, recovers = true, ...init }: PageOptions,
) {
  const [api, headers] = [`${url}/v1/chat/helper`, { authorization: `Bearer ${token}` }];
  const load = async (search = "") =>
    (await fetch(`${api}/${encodeURIComponent(init.id)}${search}`, { headers })).json();
  const { messages, cursor } = await load();
  const changes = new EventTarget();
  const state = new Proxy<ai6.ChatState<ai6.UIMessage>>(
    {
      status: "ready",
      error: undefined,
      messages,
      pushMessage: (message) => Object.assign(state, { messages: [...state.messages, structuredClone(message)] }),
      popMessage: () => Object.assign(state, { messages: state.messages.slice(0, -1) }),
      replaceMessage: (index, message) =>
        Object.assign(state, { messages: state.messages.with(index, structuredClone(message)) }),
      snapshot: (value) => structuredClone(value),
    },
    { set: (...change) => Reflect.set(...change) && changes.dispatchEvent(new Event("change")) },
  );
  const errors: string[] = [];
  class Chat extends sdk.AbstractChat<ai6.UIMessage> {}
  const chat = new Chat({
    state,
    transport: new sdk.DefaultChatTransport({
      api: recovers ? `${api}?${new URLSearchParams({ since: cursor, ...query })}` : api,
      headers,
    }),
    sendAutomaticallyWhen: (options) =>
      sdk.lastAssistantMessageIsCompleteWithToolCalls(options) ||
      sdk.lastAssistantMessageIsCompleteWithApprovalResponses(options),
    onError({ message }) {
      errors.push(message);
      if (recovers && message.startsWith("REPLY_RESTARTED")) void chat.resumeStream();
    },
    ...init,
  });

  const until = (isSo: () => unknown) =>
    new Promise<void>((resolve) => {
      changes.addEventListener("change", () => isSo() && resolve());
      if (isSo()) resolve();
    });
  const calls = () => chat.messages.flatMap(({ parts }) => parts).filter(sdk.isToolUIPart);
  return {
    chat,
    errors,
    load,
    until,
    calls,
    shown: () => outline(chat.messages),
    shows: (text: string) => until(() => outline(chat.messages).flat().includes(text)),
    /** Until the last reply has ended. */
    finished: () => until(() => chat.status === "ready" && chat.lastMessage?.metadata),
    async decide(approved: boolean, reason?: string) {
      const asked = () => calls().find((call) => call.state === "approval-requested");
      await until(() => chat.status === "ready" && asked());
      await chat.addToolApprovalResponse({ id: asked()?.approval?.id ?? "", approved, reason });
    },
    /** What a reload would show is what the page shows, and is valid for the SDK. */
    async expectStored() {
      const stored = await sdk.validateUIMessages({ messages: (await load()).messages });
      expect(comparable(chat.messages)).toEqual(comparable(stored));
    },
  };
}

/** Each message as a list of its texts, calls, files and sources. */
export function outline(messages: ai6.UIMessage[]) {
  return messages.map(({ parts }) =>
    parts.flatMap((part) => {
      if (part.type === "text") return part.text;
      if (part.type === "reasoning") return `(${part.text})`;
      if (part.type === "file") return part.mediaType;
      if (part.type === "source-url") return part.url;
      return ai6.isToolUIPart(part) ? `${part.type} ${part.state}` : [];
    }),
  );
}

/** A stream cannot say who decided how, and the SDK gives reasoning an id of its own. */
function comparable(messages: ai6.UIMessage[]) {
  return messages.map(({ parts, ...message }) => ({
    ...message,
    parts: parts.map((part) => ({ ...part, approval: undefined, id: undefined })),
  }));
}
