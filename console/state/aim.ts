// A person decides to click some time before the click lands. If the page has changed meanwhile, another act can be
// under the pointer. So each button that acts names its target in `data-act`, and a click counts only if no other act
// was in its place just before.
import { complain } from "./notices.js";

export const AIM_MS = 1000;
const SAMPLE_MS = 100;

interface Sighting {
  button: HTMLElement;
  act: string | undefined;
  box: DOMRect;
  at: number;
}

let seen: Sighting[] = [];
/** Kept here, since looking for them ten times a second is costly in a long conversation. */
const buttons = new Set<HTMLElement>();

/** The `ref` of a button that acts. */
export function watchButton(button: HTMLElement | null): () => void {
  if (button) buttons.add(button);
  return () => void buttons.delete(button as HTMLElement);
}

function holds({ left, right, top, bottom }: DOMRect, x: number, y: number): boolean {
  return x >= left && x <= right && y >= top && y <= bottom;
}

/** Nobody aims at a button that is scrolled away or covered. */
function isInSight({ button, box }: Sighting): boolean {
  return button.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
}

function sample(): void {
  const at = performance.now();
  const now = [...buttons].map((button) => ({
    button,
    act: button.dataset.act,
    box: button.getBoundingClientRect(),
    at,
  }));
  seen = [...seen.filter((old) => at - old.at < AIM_MS), ...now.filter(isInSight)];
}

function actOf({ target }: Event): string | undefined {
  return (target as Element).closest<HTMLElement>("[data-act]")?.dataset.act;
}

function checkClick(event: MouseEvent): void {
  const { clientX: x, clientY: y, detail: clicks } = event;
  const act = actOf(event);
  if (act === undefined || clicks === 0) return;
  sample();
  const hasLeft = ({ button, act }: Sighting): boolean =>
    button.dataset.act !== act || !holds(button.getBoundingClientRect(), x, y);
  if (!seen.some((old) => holds(old.box, x, y) && old.act !== act && hasLeft(old))) return;
  event.preventDefault();
  event.stopPropagation();
  complain("The page changed just as you clicked, so that click did nothing.");
}

export function guardAim(): void {
  setInterval(() => document.hidden || sample(), SAMPLE_MS);
  addEventListener("click", checkClick, true);
  addEventListener(
    "keydown",
    (event) => event.repeat && event.key === "Enter" && actOf(event) && event.preventDefault(),
    true,
  );
  // Whoever scrolls expects things to move.
  for (const type of ["wheel", "touchmove"]) addEventListener(type, () => seen.splice(0), { passive: true });
}
