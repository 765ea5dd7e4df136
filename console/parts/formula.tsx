// TeX in a reply, as MathML. A single dollar sign is left alone, since it is usually money.
import type { TokenizerExtension } from "marked";
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import temml from "temml";

export interface FormulaToken {
  type: "formula";
  raw: string;
  tex: string;
}

// Square brackets that hold only a word or a number, as in \[1\], are Markdown's escapes.
const FORMULA = /^(?:\\\((.{1,4000}?)\\\)|\\\[(?![\w ,.]*\\\])(.{1,4000}?)\\\]|\$\$(?=[\s\\a-z])(.{1,4000}?)\$\$)/is;

function readFormula(source: string): FormulaToken | undefined {
  const [raw, ...groups] = FORMULA.exec(source) ?? [];
  return raw ? { type: "formula", raw, tex: groups.join("") } : undefined;
}

export const formulaSyntax: TokenizerExtension[] = [
  {
    name: "formula",
    level: "block",
    tokenizer: (source) => (/^(\\\[|\$\$)\n/.test(source) ? readFormula(source) : undefined),
  },
  { name: "formula", level: "inline", start: (source) => /\$\$/.exec(source)?.index, tokenizer: readFormula },
];

export function Formula({ raw, tex }: FormulaToken): VNode {
  const holder = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const element = holder.current as HTMLElement;
    try {
      // It builds elements, and without `trust` none of them is a link or an image.
      temml.render(tex, element, { displayMode: !raw.startsWith("\\("), throwOnError: true, maxSize: [10, 100] });
    } catch {
      element.textContent = raw;
    }
  }, [raw]);
  return <span ref={holder} class="formula" />;
}
