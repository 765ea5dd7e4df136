import type { SessionEvent } from "everloop";

type EventBody = Extract<SessionEvent, { type: "delegate.progressed" }>["event"];

const WIDTH = 110;

/** Prints one turn: its text as it streams, and a line for each tool call and saved state. */
export class Printer {
  /** The step whose text has been printed with no line break after it yet. */
  private openStep: number | undefined;

  show(event: EventBody, indent: string = "  "): void {
    if (event.type !== "text.delta" || event.step !== this.openStep) this.endLine();
    const line = (text: string): void => console.log(indent + text.replace(/[\s\p{Cc}]+/gu, " ").slice(0, WIDTH));
    if (event.type === "tool.started") line(`→ ${event.tool} ${JSON.stringify(event.input)}`);
    if (event.type === "tool.finished") line(`${event.isError ? "✗" : "←"} ${event.tool} ${event.result}`);
    if (event.type === "loop.advanced") line(`saved ${JSON.stringify(event.state)}`);
    if (event.type === "delegate.progressed") this.show(event.event, `${indent}    `);
    if (event.type === "text.delta") {
      // A model's text must not steer the terminal.
      process.stdout.write(event.text.replace(/[^\P{Cc}\n\t]/gu, ""));
      this.openStep = event.step;
    }
  }

  private endLine(): void {
    if (this.openStep !== undefined) console.log();
    this.openStep = undefined;
  }
}
