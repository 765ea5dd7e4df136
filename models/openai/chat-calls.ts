import { type Fields, isRecord, parseJson, recordIn, stringIn } from "../loose-json.js";
import type { ModelCall } from "../model.js";
import { checkCallCount, JsonNesting } from "../reply-limits.js";

/** A call whose fragments are still coming. */
class OpenCall implements ModelCall {
  id = "";
  name = "";
  arguments = "";
  echo?: Fields;
  #nesting = new JsonNesting();
  /** Unknown until it is asked for. Text that was closed and did not parse never will. */
  #parses: boolean | undefined;

  get isWhole(): boolean {
    if (!this.#nesting.isClosed) return false;
    this.#parses ??= isRecord(parseJson(this.arguments));
    return this.#parses;
  }

  /** Some servers open with "{}" before the real arguments, and some send the whole call once more at the end. */
  isReplacedBy(json: string): boolean {
    return json.startsWith("{") && (this.arguments === "{}" || (json === this.arguments && this.isWhole));
  }

  addArguments(json: string): void {
    if (this.isReplacedBy(json)) [this.arguments, this.#nesting, this.#parses] = ["", new JsonNesting(), undefined];
    else if (this.#parses && json.trim()) this.#parses = false;
    this.#nesting.add(json);
    this.arguments += json;
  }
}

/** Joins the fragments of a Chat Completions reply's tool calls. No field of a fragment can be relied on. */
export class ChatCalls {
  readonly calls: OpenCall[] = [];
  private readonly byIndex = new Map<unknown, OpenCall>();
  private latest: OpenCall | undefined;

  constructor(private readonly count: (characters: number) => void) {}

  add(fragment: Fields): void {
    const { name, arguments: input } = recordIn(fragment.function);
    const piece: ModelCall = {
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
      call = new OpenCall();
      checkCallCount(this.calls.push(call));
    }
    if (index !== undefined && (!empty || call.name === "")) this.byIndex.set(index, call);
    this.latest = call;
    call.id ||= piece.id;
    // Some servers repeat the name in every fragment, and some split it.
    const nameRest = piece.name === call.name ? "" : piece.name;
    this.count(nameRest.length + piece.arguments.length);
    call.name += nameRest;
    call.addArguments(piece.arguments);
    if (signed) call.echo = { extra_content: fragment.extra_content };
  }

  /** The call that a fragment belongs to, unless it opens a new one. */
  private continued(index: unknown, piece: ModelCall): OpenCall | undefined {
    let call = index === undefined ? this.latest : this.byIndex.get(index);
    if (call?.id && piece.id && piece.id !== call.id) {
      const sameId = this.calls.findLast(({ id }) => id === piece.id);
      // A fresh id on the nameless rest of unfinished arguments is noise.
      call = sameId ?? (piece.name || call.isWhole ? undefined : call);
    }
    if (piece.id && piece.id === call?.id && piece.name === call.name && call.isReplacedBy(piece.arguments))
      return call;
    // Ids and indexes both repeat, so a name and new arguments after whole ones are the last sign of a new call.
    const startsOver =
      piece.name && call?.name && call.isWhole && (piece.name !== call.name || piece.arguments.startsWith("{"));
    return startsOver ? undefined : call;
  }
}
