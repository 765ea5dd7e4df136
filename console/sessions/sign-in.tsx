import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Problem } from "../parts/problem.js";
import { signIn } from "../state/account.js";
import { hasToken } from "../state/api.js";
import { wasTokenRefused } from "../state/location.js";

const REFUSED = "The server did not accept that token.";
/** Otherwise the console is mounted in an application, which has its own way to sign in. */
const isTokenOnly = document.body.dataset.signIn === "token";

function TokenForm(): VNode {
  const field = useRef<HTMLInputElement>(null);
  const [failure, setFailure] = useState(hasToken() || wasTokenRefused.value ? REFUSED : undefined);
  useLayoutEffect(() => field.current?.focus(), []);
  function submit(event: SubmitEvent): void {
    event.preventDefault();
    signIn(field.current?.value ?? "").then(
      (isAccepted) => setFailure(isAccepted ? undefined : REFUSED),
      () => setFailure("The server cannot be reached."),
    );
  }
  return (
    <form onSubmit={submit}>
      <label>
        Token <input ref={field} type="password" autocomplete="current-password" required />
      </label>
      <Problem text={failure} />
      <button type="submit" class="primary">
        Sign in
      </button>
    </form>
  );
}

export function SignIn(): VNode {
  const [wantsToken, setWantsToken] = useState(isTokenOnly || hasToken());
  return (
    <main class="app">
      <div class="empty">
        <img src="console/icon.svg" alt="" width={48} height={48} />
        <h1>{isTokenOnly ? "Sign in to Everloop" : "You are signed out"}</h1>
        {isTokenOnly ? (
          <p>
            The token is <code>EVERLOOP_TOKEN</code>, or else in the file <code>~/.everloop/token</code>.
          </p>
        ) : (
          <p>Sign in to the application in another tab. This page then goes on where you were.</p>
        )}
        {wantsToken ? (
          <TokenForm />
        ) : (
          <button type="button" class="quiet" onClick={() => setWantsToken(true)}>
            I have an access token
          </button>
        )}
      </div>
    </main>
  );
}
