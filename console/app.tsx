import { Menu, Plus, TriangleAlert, X } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { focusComposer } from "./chat/composer.js";
import { SessionView } from "./chat/session-view.js";
import { IconButton } from "./parts/icon-button.js";
import { NewSession } from "./sessions/new-session.js";
import { Sidebar } from "./sessions/sidebar.js";
import { SignIn } from "./sessions/sign-in.js";
import { complaint, isOffline, isSignedOut } from "./state/api.js";
import { openSessionId } from "./state/location.js";
import { overviewFailure, pollOverview, status } from "./state/overview.js";

function trouble(): string | undefined {
  if (isOffline.value) return "The server cannot be reached. Turns go on, and this page catches up when it is back.";
  if (status.value?.workers !== 0) return overviewFailure.value;
  return "No worker is running. Messages are kept, and answered when one starts: run “everloop worker <app>”.";
}

export function App(): VNode {
  const [isMenuOpen, setMenuOpen] = useState(false);
  const [isCreating, setCreating] = useState(false);
  const id = openSessionId.value;
  const banner = trouble();

  useEffect(() => void pollOverview(), []);
  useEffect(() => {
    document.title = id ? `${id} · Everloop` : "Everloop";
    setMenuOpen(false);
  }, [id]);
  useEffect(() => {
    addEventListener("keydown", (event) => {
      if (event.key === "Escape") setMenuOpen(false);
      if (event.key === "/" && !(event.target as Element).closest("input, textarea, select")) {
        event.preventDefault();
        focusComposer();
      }
      if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      setMenuOpen(true);
      requestAnimationFrame(() => document.querySelector<HTMLElement>(".search input")?.focus());
    });
  }, []);

  if (isSignedOut.value) return <SignIn />;
  const menu = <IconButton icon={Menu} label="Sessions" class="menu" onClick={() => setMenuOpen(true)} />;
  return (
    <div class="app">
      {banner && (
        <p class="banner" role="status">
          <TriangleAlert /> {banner}
        </p>
      )}
      <div class="panes">
        <Sidebar isOpen={isMenuOpen} onClose={() => setMenuOpen(false)} onNew={() => setCreating(true)} />
        {id ? (
          <SessionView key={id} id={id} menu={menu} />
        ) : (
          <main>
            <header class="bar bare">{menu}</header>
            <div class="empty">
              <img src="console/icon.svg" alt="" width={48} height={48} />
              <h1>Sessions that survive crashes</h1>
              <p>Chat with an assistant, decide its tool calls, and see every step that it takes.</p>
              <button type="button" class="primary" onClick={() => setCreating(true)}>
                <Plus /> Start a session
              </button>
            </div>
          </main>
        )}
      </div>
      {isCreating && <NewSession onClose={() => setCreating(false)} />}
      {complaint.value && (
        <p class="toast" role="alert">
          {complaint.value}
          <IconButton
            icon={X}
            label="Dismiss"
            onClick={() => {
              complaint.value = undefined;
            }}
          />
        </p>
      )}
    </div>
  );
}
