"use client";

import { useChat } from "@ai-sdk/react";
import {
  convertFileListToFileUIParts,
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  type UIMessage,
} from "ai";
import { Part } from "./part";

export function Chat({ id, stored, cursor }: { id: string; stored: UIMessage[]; cursor: number }) {
  const chat = useChat({
    id,
    messages: stored,
    resume: true,
    transport: new DefaultChatTransport({
      api: `/api/v1/chat/shop?since=${cursor}`,
      // The server has the history, so earlier messages and their files need not travel again.
      prepareSendMessagesRequest: ({ id, messages, trigger, messageId }) => ({
        body: { id, trigger, messageId, message: messages.find((one) => one.id === messageId) ?? messages.at(-1) },
      }),
    }),
    sendAutomaticallyWhen: (state) =>
      lastAssistantMessageIsCompleteWithToolCalls(state) || lastAssistantMessageIsCompleteWithApprovalResponses(state),
    onToolCall({ toolCall: { toolName, toolCallId } }) {
      if (toolName !== "get_time_zone") return;
      const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
      void chat.addToolOutput({ tool: toolName, toolCallId, output: { timeZone } });
    },
    onError(error) {
      if (isRestart(error)) void chat.resumeStream();
    },
  });
  const isBusy = chat.status === "submitted" || chat.status === "streaming";

  async function send(form: HTMLFormElement) {
    const { text, files } = form.elements as unknown as Record<"text" | "files", HTMLInputElement>;
    const message = { text: text.value, files: await convertFileListToFileUIParts(files.files ?? undefined) };
    form.reset();
    await chat.sendMessage(message);
  }

  function edit({ id: messageId, parts }: UIMessage) {
    const text = prompt("Edit the message", parts.find((part) => part.type === "text")?.text);
    if (text) void chat.sendMessage({ messageId, text, files: parts.filter((part) => part.type === "file") });
  }

  // chat.stop() would only hang up. This ends the turn, and the stream ends with it.
  const cancel = () => fetch(`/api/v1/sessions/${id}/cancel`, { method: "POST" });

  return (
    <main aria-busy={isBusy}>
      {chat.messages.map((message) => (
        <article key={message.id} className={message.role}>
          {message.parts.map((part, index) => (
            <Part key={index} part={part} onDecide={chat.addToolApprovalResponse} />
          ))}
          {message.role === "user" ? (
            <button type="button" disabled={isBusy} onClick={() => edit(message)}>
              Edit
            </button>
          ) : (
            <button type="button" disabled={isBusy} onClick={() => chat.regenerate({ messageId: message.id })}>
              Regenerate
            </button>
          )}
        </article>
      ))}
      {chat.error && !isRestart(chat.error) && (
        <p role="alert">
          {chat.error.message}{" "}
          <button type="button" onClick={() => chat.regenerate()}>
            Try again
          </button>
        </p>
      )}
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void send(event.currentTarget);
        }}
      >
        <input name="text" aria-label="Message" placeholder="Ask about an order" autoComplete="off" required />
        <input name="files" aria-label="Files" type="file" multiple />
        <button type="submit" disabled={isBusy}>
          Send
        </button>
        <button type="button" disabled={!isBusy} onClick={cancel}>
          Stop
        </button>
      </form>
    </main>
  );
}

/** The model began its reply again, as after a crash. Resuming replaces what the page has of it. */
function isRestart(error: Error): boolean {
  return error.message.startsWith("REPLY_RESTARTED");
}
