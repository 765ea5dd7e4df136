import { Menu, Plus, TriangleAlert, X } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { focusComposer } from "./chat/composer.js";
import { SessionView } from "./chat/session-view.js";
import { allowedScreens } from "./desk/screens.js";
import { useDialog } from "./parts/dialog.js";
import { IconButton } from "./parts/icon-button.js";
import { NewSession } from "./sessions/new-session.js";
import { Sidebar } from "./sessions/sidebar.js";
import { SignIn } from "./sessions/sign-in.js";
import { isStaff, status, statusFailure } from "./state/account.js";
import { isOffline, isSignedOut } from "./state/api.js";
import { place } from "./state/location.js";
import { notice } from "./state/notices.js";

const GOOD_NEWS_MS = 5000;

function Banner(): VNode | null {
  const noWorker = isStaff.value
    ? "No worker is running. Messages are kept, and answered when one starts: run “everloop worker <app>”."
    : "The assistant is not available just now. Your messages are kept, and answered when it is back.";
  const trouble = isOffline.value
    ? "The server cannot be reached. Turns go on, and this page catches up when it is back."
    : (statusFailure.value ?? (status.value?.workers === 0 && noWorker));
  return trouble ? (
    <p class="banner" role="status">
      <TriangleAlert /> {trouble}
    </p>
  ) : null;
}

function dismiss(): void {
  notice.value = undefined;
}

function Toast(): VNode | null {
  const shown = notice.value;
  useEffect(() => {
    const timer = shown?.isGood ? setTimeout(dismiss, GOOD_NEWS_MS) : undefined;
    return () => clearTimeout(timer);
  }, [shown]);
  return shown ? (
    <p class={`toast ${shown.isGood ? "done" : ""}`} role={shown.isGood ? "status" : "alert"}>
      {shown.text}
      <IconButton icon={X} label="Dismiss" onClick={dismiss} />
    </p>
  ) : null;
}

function Welcome({ menu, onNew }: { menu: VNode; onNew: () => void }): VNode {
  return (
    <main>
      <header class="bar bare">{menu}</header>
      <div class="empty">
        <img src="console/icon.svg" alt="" width={48} height={48} />
        <h1>Sessions that survive crashes</h1>
        <p>Chat with an assistant, decide its tool calls, and see every step that it takes.</p>
        <button type="button" class="primary" onClick={onNew}>
          <Plus /> Start a session
        </button>
      </div>
    </main>
  );
}

function Panes(): VNode {
  const [isMenuOpen, setMenuOpen] = useState(false);
  const [dialog, ask] = useDialog();
  const { sessionId, view } = place.value;
  const screen = allowedScreens().find((one) => one.view === view);

  useEffect(() => {
    // A title stays in the browser's history, so it names no session.
    document.title = screen ? `${screen.title} · Everloop` : "Everloop";
    setMenuOpen(false);
  }, [sessionId, screen]);
  useEffect(() => {
    function onKeyDown(event: KeyboardEvent): void {
      if (event.key === "Escape") setMenuOpen(false);
      if (event.key === "/" && !(event.target as Element).closest("input, textarea, select")) {
        event.preventDefault();
        focusComposer();
      }
      if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      setMenuOpen(true);
      requestAnimationFrame(() => document.querySelector<HTMLElement>(".sidebar .search input")?.focus());
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);

  const menu = <IconButton icon={Menu} label="Sessions" class="menu" onClick={() => setMenuOpen(true)} />;
  const onNew = (): void => ask((onClose) => <NewSession onClose={onClose} />);
  const other = screen ? <screen.Screen menu={menu} /> : <Welcome menu={menu} onNew={onNew} />;
  return (
    <div class="panes">
      <Sidebar isOpen={isMenuOpen} onClose={() => setMenuOpen(false)} onNew={onNew} />
      {sessionId ? <SessionView key={sessionId} id={sessionId} menu={menu} /> : other}
      {dialog}
    </div>
  );
}

export function App(): VNode {
  if (isSignedOut.value) return <SignIn />;
  return (
    <div class="app">
      <Banner />
      {status.value && <Panes />}
      <Toast />
    </div>
  );
}
