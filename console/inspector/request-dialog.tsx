import type { VNode } from "preact";
import { callsOf, textOf } from "../../conversation/message.js";
import type { Json, SentRequest } from "../../server/api-types.js";
import { counted } from "../format.js";
import { Attachments, Value } from "../parts/content.js";
import { CopyButton } from "../parts/copy-button.js";
import { Dialog } from "../parts/dialog.js";
import { Problem } from "../parts/problem.js";
import { useLoaded } from "../state/use-loaded.js";

function Request({ request }: { request: SentRequest }): VNode {
  const { messages, tools, incomplete, ...settings } = request;
  return (
    <div class="request">
      <div class="actions">
        <small>
          {counted(messages.length, "message")} and {counted(tools.length, "tool")}. Keys and secrets are blanked out.
        </small>
        <CopyButton text={JSON.stringify(request, null, 2)} />
      </div>
      {incomplete && (
        <p class="note warn">Part of it has since been forgotten or removed from the history, and is missing here.</p>
      )}
      <Value label="Model and settings" value={settings as Json} />
      {messages.map((message, index) => {
        const calls = callsOf(message).map(({ function: call }) => `${call.name}(${call.arguments})`);
        return (
          <div key={index}>
            <Value label={message.role} value={[textOf(message.content), ...calls].filter(Boolean).join("\n")} />
            <Attachments content={message.content} alt="An image in the request" />
          </div>
        );
      })}
      {tools.length > 0 && <Value label="Tools" value={tools as unknown as Json} />}
    </div>
  );
}

export function RequestDialog({ target, onClose }: { target: string; onClose: () => void }): VNode {
  const { value, failure } = useLoaded<SentRequest>(target);
  return (
    <Dialog title="What the model was sent" isWide onClose={onClose}>
      {value ? <Request request={value} /> : <Problem text={failure} />}
    </Dialog>
  );
}
