// Jinja2 source as the library's syntax tree. What its parser lacks is put into forms that it has.
import { parse, tokenize } from "@huggingface/jinja";

/** The few fields of the library's syntax tree that are read here. */
export interface Node {
  type: string;
  value?: unknown;
  test?: Node;
  condition?: Node;
  operand?: Node;
  filter?: Node;
  callee?: Node;
  args?: Node[];
  key?: Node;
  left?: Node;
  right?: Node;
  object?: Node;
  property?: Node;
  computed?: boolean;
  operator?: { value: string };
  body?: Node[];
  alternate?: Node[];
  defaultBlock?: Node[];
}

interface Token {
  type: string;
  value: string;
}

/** A test becomes a filter whose name starts so, because the parser allows a test no argument. */
export const TEST_PREFIX = /^is (not )?/;

/** A `with` block becomes a filter block of this name, which no template can spell. */
export const WITH_BLOCK = "with block";

// Comments are matched too, so that a raw tag inside one stays a comment.
const RAW_BLOCK = /\{#[\s\S]*?#\}|\{%(-?)\s*raw\s*(-?)%\}([\s\S]*?)\{%(-?)\s*endraw\s*(-?)%\}/g;
const KEYWORDS = ["and", "or", "else", "if", "is", "in", "not"];
const STATEMENTS = ["StringLiteral", "If", "For", "Set", "Comment", "Macro", "Break", "Continue"];

function withRawAsText(source: string): string {
  return source.replace(RAW_BLOCK, (block, before, afterOpen, body: string | undefined, beforeClose, after) => {
    if (body === undefined) return block;
    const started = afterOpen ? body.trimStart() : body;
    return `{{${before} ${JSON.stringify(beforeClose ? started.trimEnd() : started)} ${after}}}`;
  });
}

function withTestsAsFilters(tokens: Token[]): Token[] {
  const rest = tokens.toReversed();
  const result: Token[] = [];
  const isWord = (token: Token | undefined, word: string): boolean =>
    token?.type === "Identifier" && token.value === word;
  for (let token = rest.pop(); token; token = rest.pop()) {
    if (!isWord(token, "is") || result.at(-1)?.type === "Dot") {
      result.push(token);
      continue;
    }
    const not = isWord(rest.at(-1), "not") && rest.pop() ? "not " : "";
    result.push({ type: "Pipe", value: "|" }, { type: "Identifier", value: `is ${not}${rest.pop()?.value}` });
    const next = rest.at(-1);
    if (next && /Literal|Identifier/.test(next.type) && !KEYWORDS.some((word) => isWord(next, word))) {
      result.push({ type: "OpenParen", value: "(" }, rest.pop() as Token, { type: "CloseParen", value: ")" });
    }
  }
  return result;
}

function withScopesAsFilters(tokens: Token[]): Token[] {
  const word = (value: string): Token => ({ type: "Identifier", value });
  let isOpen = false;
  return tokens.flatMap((token, at) => {
    if (isOpen && token.type === "CloseStatement") {
      isOpen = false;
      return [{ type: "CloseParen", value: ")" }, token];
    }
    if (tokens[at - 1]?.type !== "OpenStatement") return token;
    isOpen = token.value === "with";
    if (isOpen) return [word("filter"), word(WITH_BLOCK), { type: "OpenParen", value: "(" }];
    return token.value === "endwith" ? word("endfilter") : token;
  });
}

/** Wraps each printed expression in a `Print` node. The library would print it as JavaScript does. */
function markPrinted(node: Node): void {
  for (const block of [node.body, node.alternate, node.defaultBlock]) {
    for (const [at, child] of block?.entries() ?? []) {
      markPrinted(child);
      if (STATEMENTS.includes(child.type)) continue;
      // The library looks for a macro's use of `caller`, `varargs` and `kwargs` only in nodes of its own classes.
      const print: Node = Object.create(Object.getPrototypeOf(child));
      (block as Node[])[at] = Object.assign(print, { type: "Print", operand: child });
    }
  }
}

/** With Jinja2's default settings: a tag keeps the space before it and the line break after it. */
export function parseTemplate(source: string): Node {
  const clean = source
    .replace(/^\uFEFF/, "")
    .replace(/\r\n?/g, "\n")
    .replaceAll("{%+", "{%")
    .replaceAll("+%}", "%}");
  const program: Node = parse(withScopesAsFilters(withTestsAsFilters(tokenize(withRawAsText(clean)))));
  markPrinted(program);
  return program;
}
