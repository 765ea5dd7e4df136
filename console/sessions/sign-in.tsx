import type { VNode } from "preact";
import { hasToken, keepToken } from "../state/api.js";

function submit(event: SubmitEvent): void {
  event.preventDefault();
  keepToken(`${new FormData(event.target as HTMLFormElement).get("token")}`);
  location.reload();
}

export function SignIn(): VNode {
  return (
    <main class="app">
      <form class="empty" onSubmit={submit}>
        <img src="console/icon.svg" alt="" width={48} height={48} />
        <h1>Sign in to Everloop</h1>
        <p>
          The token is <code>EVERLOOP_TOKEN</code>, or else in the file <code>~/.everloop/token</code>.
        </p>
        <label>
          Token <input name="token" type="password" autocomplete="current-password" required />
        </label>
        {hasToken() && (
          <p class="note bad" role="alert">
            The server did not accept the last token.
          </p>
        )}
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
    </main>
  );
}
