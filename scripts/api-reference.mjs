// Writes docs/api.md from the built declarations. With --check, it fails if the page is out of date instead.
import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { API, SymbolFlags } from "typescript/sync";

const PAGE = "docs/api.md";
const INTRODUCTION = `# API reference

Every export, with its declaration. \`npm run docs:api\` writes this page from the source. A name that several entries export
stands under the first of them.`;

const { exports } = JSON.parse(readFileSync("package.json", "utf8"));
/** The narrowest entry first, since `everloop` has all of `everloop/client`. */
const ENTRIES = ["./client", ".", "./server", "./tools", "./workflows", "./testing"];

const typesOf = (path) => resolve(exports[path].import?.types ?? exports[path].types);

/** With its comment, and without what users cannot reach. */
function textOf(declaration) {
  const node = declaration.resolve();
  const { pos, end } = node.parent.parent?.declarationList ? node.parent.parent : node;
  return node
    .getSourceFile()
    .text.slice(pos, end)
    .replace(/^(export )?(declare )?/gm, "")
    .replace(/(^ *\/\*\*(?:[^*]|\*(?!\/))*\*\/\n)?^ *(#private|private |protected ).*\n/gm, "")
    .replace(/import\("[^"]+"\)\./g, "")
    .replace(/^( {4})+/gm, (indent) => indent.slice(indent.length / 2))
    .trim();
}

/** A type that is inferred from a schema says nothing as it is written, so its fields are spelled out. */
function fieldsOf(checker, symbol) {
  const type = checker.getDeclaredTypeOfSymbol(symbol);
  if (type.isUnionType())
    return type
      .getTypes()
      .map((member) => checker.typeToString(member))
      .join(" | ");
  const fields = type.getProperties();
  const lines = fields.flatMap((field) => {
    const comment = field.getDocumentationComment(checker).replaceAll("\n", " ");
    const optional = field.flags & SymbolFlags.Optional ? "?" : "";
    const shown = checker.typeToString(checker.getTypeOfSymbol(field)).replaceAll(" | undefined", "");
    return [...(comment ? [`  /** ${comment} */`] : []), `  ${field.name}${optional}: ${shown};`];
  });
  return lines.length > 0 ? `{\n${lines.join("\n")}\n}` : checker.typeToString(type);
}

function describe(checker, symbol) {
  const text = symbol.declarations.map(textOf).join("\n");
  const inferred = /= (z\.\w+<typeof \w+>|\(typeof \w+\)\[number\]);$/;
  return inferred.test(text) ? text.replace(inferred, () => `= ${fieldsOf(checker, symbol)};`) : text;
}

function writeReference() {
  const api = new API({ cwd: resolve(".") });
  try {
    const { options } = api.parseCommandLine("--strict --module nodenext --lib esnext --types node".split(" "));
    const { checker } = api.createProgram(ENTRIES.map(typesOf), options).getProject();
    const seen = new Set();
    const sections = ENTRIES.map((path) => {
      const own = checker
        .getExportsOfModule(checker.getSymbolOfSourceFile(typesOf(path)))
        .map((named) => ({
          name: named.name,
          symbol: named.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(named) : named,
        }))
        .filter(({ symbol }) => !seen.has(symbol.id) && seen.add(symbol.id))
        .sort((a, b) => a.name.localeCompare(b.name, "en"));
      const block = (items) =>
        `\`\`\`\`typescript\n${items.map(({ symbol }) => describe(checker, symbol)).join("\n\n")}\n\`\`\`\``;
      const isValue = ({ symbol }) => symbol.flags & SymbolFlags.Value;
      return [
        `## everloop${path.slice(1)}`,
        ...own.filter(isValue).map((item) => `### ${item.name}\n\n${block([item])}`),
        `### Types of everloop${path.slice(1)}\n\n${block(own.filter((item) => !isValue(item)))}`,
      ].join("\n\n");
    });
    return `${[INTRODUCTION, ...sections].join("\n\n")}\n`;
  } finally {
    api.close();
  }
}

const page = writeReference();
if (!process.argv.includes("--check")) writeFileSync(PAGE, page);
else if (readFileSync(PAGE, "utf8") !== page) throw new Error(`${PAGE} is out of date. Run: npm run docs:api`);
