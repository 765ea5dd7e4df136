import { sliceText } from "../../conversation/text.js";

export interface Passage {
  /** The headings above it, outermost first, as in "Leave > Sick days". */
  heading: string;
  /** From 1. */
  firstLine: number;
  lastLine: number;
  text: string;
}

const ENOUGH_CHARACTERS = 700;
const MOST_CHARACTERS = 2000;

/** A line that is longer than a passage, in pieces that end at a space where there is one. */
function* piecesOf(line: string): Generator<string> {
  let start = 0;
  while (line.length - start > MOST_CHARACTERS) {
    const window = sliceText(line, start, start + ENOUGH_CHARACTERS);
    const piece = window.slice(0, window.lastIndexOf(" ") + 1) || window;
    yield piece;
    start += piece.length;
  }
  yield line.slice(start);
}

/** For each line, the heading that it is, if any. A "#" in a code block or in front matter is not one. */
function headingsOf(lines: string[]): Map<number, { level: number; title: string }> {
  const headings = new Map<number, { level: number; title: string }>();
  const bodyStart = lines[0]?.trim() === "---" ? lines.findIndex((line, at) => at > 0 && line.trim() === "---") + 1 : 0;
  let fence: string | undefined;
  for (const [at, line] of lines.entries()) {
    if (at < bodyStart || line.length > MOST_CHARACTERS) continue;
    const mark = /^\s*(`{3,}|~{3,})/.exec(line)?.[1];
    if (fence || mark) {
      fence = !fence ? mark : mark?.startsWith(fence) ? undefined : fence;
      continue;
    }
    const [, hashes, title = ""] = /^ {0,3}(#{1,6})\s(.*)/.exec(line) ?? [];
    const underline = /^(={3,}|-{3,})\s*$/.exec(lines[at + 1] ?? "")?.[1];
    if (hashes) headings.set(at, { level: hashes.length, title: title.trim().replace(/ #+$/, "") });
    else if (underline && line.trim()) headings.set(at, { level: underline[0] === "=" ? 1 : 2, title: line.trim() });
  }
  return headings;
}

/** Cuts at headings, and within a long section at the ends of paragraphs. */
export function splitIntoPassages(text: string, isMarkdown: boolean): Passage[] {
  const lines = text.split(/\r\n|\r|\n/);
  const headings = headingsOf(isMarkdown ? lines : []);
  const passages: Passage[] = [];
  const trail: string[] = [];
  let open: Passage | undefined;
  for (const [at, line] of lines.entries()) {
    const heading = headings.get(at);
    if (heading) {
      trail.length = heading.level - 1;
      trail.push(heading.title);
      open = undefined;
    } else if (!line.trim()) {
      if (open && open.text.length >= ENOUGH_CHARACTERS) open = undefined;
    } else if (!(headings.has(at - 1) && /^[=-]+\s*$/.test(line))) {
      for (const piece of piecesOf(line.trimEnd())) {
        if (open && open.text.length + piece.length <= MOST_CHARACTERS) {
          open.text += "\n".repeat(Math.min(at + 1 - open.lastLine, 2)) + piece;
          open.lastLine = at + 1;
        } else {
          open = { heading: trail.filter(Boolean).join(" > "), firstLine: at + 1, lastLine: at + 1, text: piece };
          passages.push(open);
        }
      }
    }
  }
  return passages;
}
