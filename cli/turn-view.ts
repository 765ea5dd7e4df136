import { preview } from "../conversation/text.js";
import type { EventBody } from "../protocol/events.js";
import { note, oneLine, write } from "./terminal.js";

const LINE_LENGTH = 160;

/** The line that tells of an event, for those that a person follows. */
function describe(event: EventBody): string | undefined {
  switch (event.type) {
    case "tool.started":
      return `→ ${event.tool} ${JSON.stringify(event.input)}${event.attempt > 1 ? ` (attempt ${event.attempt})` : ""}`;
    case "tool.progressed":
      return `… ${event.tool}: ${event.text}`;
    case "tool.retried":
      return `↻ ${event.tool}: ${event.reason}`;
    case "tool.finished":
      return `${event.isError ? "✗" : "←"} ${event.tool}: ${event.result}`;
    case "model.retried":
      return `↻ ${event.error.message}`;
    case "delegate.started":
      return `→ asking ${event.assistant}`;
    case "delegate.progressed": {
      const line = describe(event.event);
      return line && `· ${line}`;
    }
    case "call.requested":
      return `${event.call.tool} waits for "everloop complete ${event.call.id}".`;
    case "assistant.changed":
      return `${event.from} hands over to ${event.to}.`;
    case "context.compacted":
      return `Summarised ${event.messages} older messages.`;
    case "warning.raised":
      return `Warning: ${event.message}`;
    case "turn.finished":
      return event.outcome === "completed" ? undefined : `The turn ended: ${event.outcome.replace("_", " ")}.`;
    default:
      return undefined;
  }
}

/** Shows one turn as it happens: its text on standard output, its steps on standard error. */
export class TurnView {
  private lineIsOpen = false;
  private streamed = { step: -1, text: "" };

  /** Without `streaming`, only the final reply is printed: a pipe cannot take back text from a call that starts again. */
  constructor(private readonly streaming: boolean) {}

  show(event: EventBody): void {
    if (event.type === "text.delta" && this.streaming) this.stream(event.step, event.text);
    if (event.type === "text.reset" && event.step === this.streamed.step) {
      this.streamed = { step: -1, text: "" };
      this.note("↻ The reply starts again.");
    }
    if (event.type === "turn.finished" && !this.streamed.text.endsWith(event.response)) this.stream(-1, event.response);
    if (event.type === "turn.finished" || event.type === "turn.failed") this.endLine();
    const line = describe(event);
    if (line) this.note(preview(oneLine(line), LINE_LENGTH));
  }

  note(line: string): void {
    this.endLine();
    note(`  ${line}`);
  }

  endLine(): void {
    if (this.lineIsOpen) write(process.stdout, "\n");
    this.lineIsOpen = false;
  }

  private stream(step: number, text: string): void {
    if (step !== this.streamed.step) {
      this.endLine();
      this.streamed = { step, text: "" };
    }
    write(process.stdout, text);
    this.streamed.text += text;
    this.lineIsOpen = !text.endsWith("\n");
  }
}
