// Markdown becomes elements, never HTML text, so nothing that a model or a tool writes can become markup.
import { Marked, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, createElement, type VNode } from "preact";
import { useMemo } from "preact/hooks";
import { LongText, Picture } from "./content.js";
import { CopyButton } from "./copy-button.js";
import { Formula, type FormulaToken, formulaSyntax } from "./formula.js";

const MAX_LENGTH = 100_000;

const parser = new Marked({
  gfm: true,
  breaks: true,
  extensions: formulaSyntax,
  // One tilde means "about" or a range. `false` leaves two to the usual rule.
  tokenizer: { del: (source) => (source.startsWith("~~") ? false : undefined) },
});

function decodeEntities(text: string): string {
  return text.replaceAll(
    /&#?\w{1,32};/g,
    (entity) => new DOMParser().parseFromString(`<p>${entity}`, "text/html").body.textContent ?? entity,
  );
}

function renderAll(tokens: Token[] = []): ComponentChildren[] {
  return tokens.map((token) => render(token as MarkedToken));
}

function renderRow(tag: "th" | "td", cells: Tokens.TableCell[]): VNode {
  return (
    <tr>{cells.map(({ align, tokens }) => createElement(tag, { class: align ?? undefined }, renderAll(tokens)))}</tr>
  );
}

function render(token: MarkedToken | FormulaToken): ComponentChildren {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? renderAll(token.tokens) : decodeEntities(token.text);
    case "formula":
      return <Formula key={token.raw} {...token} />;
    case "escape":
      return token.text;
    case "html":
      if (/^<br\s*\/?>$/i.test(token.raw)) return <br />;
      return token.block ? <p class="plain">{token.raw.trimEnd()}</p> : token.raw;
    case "paragraph":
      return <p>{renderAll(token.tokens)}</p>;
    case "heading":
      return createElement(`h${Math.min(6, token.depth + 1)}`, null, renderAll(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return createElement(token.type, null, renderAll(token.tokens));
    case "br":
    case "hr":
      return createElement(token.type, null);
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return (
        <figure class="code">
          <figcaption>
            {token.lang} <CopyButton text={token.text} />
          </figcaption>
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
          <pre tabIndex={0}>{token.text}</pre>
        </figure>
      );
    case "list":
      return token.ordered ? (
        <ol
          start={Number(token.start)}
          style={{ "--digits": `${Number(token.start) + token.items.length - 1}`.length }}
        >
          {renderAll(token.items)}
        </ol>
      ) : (
        <ul>{renderAll(token.items)}</ul>
      );
    case "list_item":
      return <li>{renderAll(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
        <div class="table" tabIndex={0}>
          <table>
            <thead>{renderRow("th", token.header)}</thead>
            <tbody>{token.rows.map((row) => renderRow("td", row))}</tbody>
          </table>
        </div>
      );
    case "link":
      if (!/^(https?:\/\/|mailto:)/i.test(token.href)) return renderAll(token.tokens);
      return (
        <a href={token.href} title={token.href} target="_blank" rel="noreferrer">
          {renderAll(token.tokens)}
        </a>
      );
    case "image":
      return <Picture key={token.href} url={token.href} alt={token.text} />;
  }
}

function renderText(text: string): ComponentChildren {
  try {
    if (text.length <= MAX_LENGTH) return renderAll(parser.lexer(text));
  } catch {
    // Nesting that is deep enough to overflow the stack is shown as it was written.
  }
  return (
    <p class="plain">
      <LongText text={text} />
    </p>
  );
}

export function Markdown({ text }: { text: string }): VNode {
  return (
    <div class="markdown" dir="auto">
      {useMemo(() => renderText(text), [text])}
    </div>
  );
}
