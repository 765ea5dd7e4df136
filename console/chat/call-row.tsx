import { Check, ChevronRight, LoaderCircle, Wrench } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { parseExact } from "../../conversation/exact-json.js";
import { textOf } from "../../conversation/message.js";
import type { Content, Json, ToolCall } from "../../server/api-types.js";
import { gistOf } from "../format.js";
import { CallInput, FaultBadge, factsOf, type TurnTimeline } from "../inspector/call-facts.js";
import { Attachments, Value } from "../parts/content.js";
import type { SessionStore } from "../state/session-store.js";

interface Props {
  store: SessionStore;
  call: ToolCall;
  result: Content | undefined;
  /** Not there before the turn is on the screen, nor for messages that belong to no turn. */
  timeline: TurnTimeline | undefined;
}

export function CallRow({ store, call, result, timeline }: Props): VNode {
  const [isOpen, setOpen] = useState(false);
  const { name } = call.function;
  const written = parseExact(call.function.arguments) as Json;
  const step = timeline?.steps.find(({ callId }) => callId === call.id);
  const { ran, fault } = (step && factsOf(step, timeline?.events ?? [])) ?? {};
  const gist = gistOf(typeof ran === "object" ? ran : written);
  return (
    <>
      <details class="call" onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>
          <Wrench />
          <code>{name}</code>
          <span class="gist">{(result === undefined && store.progress.value[call.id]) || gist}</span>
          {result === undefined && <LoaderCircle class="spin" role="img" aria-label="Not finished" />}
          {result !== undefined && step?.status === "done" && <Check class="good" role="img" aria-label="Done" />}
          {result !== undefined && fault && <FaultBadge fault={fault} />}
          <ChevronRight class="chevron" />
        </summary>
        {isOpen && <CallInput written={written} ran={ran} />}
        {isOpen && result !== undefined && <Value label="Result" value={textOf(result)} />}
      </details>
      <Attachments content={result ?? null} alt={`An image from ${name}`} />
    </>
  );
}
