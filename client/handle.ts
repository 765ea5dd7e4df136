import { setMaxListeners } from "node:events";
import { EverloopError } from "../protocol/errors.js";

/** Supports `await using`. Disposing a handle ends its waits, and nothing else. */
export class Handle implements AsyncDisposable {
  readonly #disposal = new AbortController();

  constructor() {
    setMaxListeners(0, this.#disposal.signal);
  }

  protected get disposed(): AbortSignal {
    return this.#disposal.signal;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#disposal.abort(
      new EverloopError("CLIENT_CLOSED", "This handle was disposed. Get a new one to go on waiting."),
    );
  }
}
