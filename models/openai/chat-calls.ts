import { type Fields, isRecord, parseJson, recordIn, stringIn } from "../loose-json.js";
import type { RawCall } from "../transcript.js";

function isWhole(call: RawCall): boolean {
  return call.arguments.trimEnd().endsWith("}") && isRecord(parseJson(call.arguments));
}

/** Some servers open with "{}" before the real arguments, and some send the whole call once more at the end. */
function replaces(piece: RawCall, call: RawCall): boolean {
  return (
    piece.arguments.startsWith("{") &&
    (call.arguments === "{}" || (piece.arguments === call.arguments && isWhole(call)))
  );
}

/** Joins the fragments of a Chat Completions reply's tool calls. No field of a fragment can be relied on. */
export class ChatCalls {
  readonly calls: RawCall[] = [];
  private readonly byIndex = new Map<unknown, RawCall>();
  private latest: RawCall | undefined;

  add(fragment: Fields): void {
    const { name, arguments: input } = recordIn(fragment.function);
    const piece: RawCall = {
      id: stringIn(fragment.id),
      name: stringIn(name),
      arguments: isRecord(input) ? JSON.stringify(input) : stringIn(input),
    };
    const index = fragment.index ?? undefined;
    const signed = isRecord(fragment.extra_content);
    const empty = !piece.id && !piece.name && !piece.arguments;
    if (empty && !signed) return;

    let call = this.continued(index, piece) ?? (empty ? this.latest : undefined);
    if (!call) {
      call = { id: "", name: "", arguments: "" };
      this.calls.push(call);
    }
    if (index !== undefined && (!empty || call.name === "")) this.byIndex.set(index, call);
    this.latest = call;
    call.id ||= piece.id;
    // Some servers repeat the name in every fragment, and some split it.
    if (piece.name !== call.name) call.name += piece.name;
    call.arguments = replaces(piece, call) ? piece.arguments : call.arguments + piece.arguments;
    if (signed) call.echo = { extra_content: fragment.extra_content };
  }

  /** The call that a fragment belongs to, unless it opens a new one. */
  private continued(index: unknown, piece: RawCall): RawCall | undefined {
    let call = index === undefined ? this.latest : this.byIndex.get(index);
    if (call?.id && piece.id && piece.id !== call.id) {
      const sameId = this.calls.findLast(({ id }) => id === piece.id);
      // A fresh id on the nameless rest of unfinished arguments is noise.
      call = sameId ?? (piece.name || isWhole(call) ? undefined : call);
    }
    if (piece.id && piece.id === call?.id && piece.name === call.name && replaces(piece, call)) return call;
    // Ids and indexes both repeat, so a name and new arguments after whole ones are the last sign of a new call.
    const startsOver =
      piece.name && call?.name && isWhole(call) && (piece.name !== call.name || piece.arguments.startsWith("{"));
    return startsOver ? undefined : call;
  }
}
