import type { ComponentChildren, VNode } from "preact";

export interface ScreenProps {
  /** Opens the sidebar on a phone. */
  menu: VNode;
}

interface Props extends ScreenProps {
  title: string;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Screen({ menu, title, tools, children }: Props): VNode {
  return (
    <main>
      <header class="bar">
        {menu}
        <h1 class="title">{title}</h1>
        {tools}
      </header>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must be reachable by keyboard */}
      <section class="screen" aria-label={title} tabIndex={0}>
        <div class="sheet">{children}</div>
      </section>
    </main>
  );
}
