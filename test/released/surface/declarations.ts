// Reads a package's public types with TypeScript's own checker, so that it does not matter which file declares what.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import {
  API,
  ModifierFlags,
  type Signature,
  SymbolFlags,
  type Symbol as TsSymbol,
  type Type,
  TypeFlags,
} from "typescript/sync";
import { ARGUMENTS, type Fields, field, type Shape, type Surface, union } from "./shape.js";

/** Of the standard library's generic types, only the first arguments say something about Everloop. */
const CONTAINERS: Record<string, number> = {
  Promise: 1,
  PromiseLike: 1,
  AsyncGenerator: 1,
  AsyncIterable: 1,
  Iterable: 1,
  Set: 1,
  Map: 2,
};

const isForeign = (symbol: TsSymbol, root: string): boolean =>
  symbol.declarations.every(({ path }) => !path.toLowerCase().startsWith(join(root, "dist").toLowerCase()));

/** `root` holds a built package. */
export async function readDeclarations(root: string): Promise<Surface> {
  const { name: packageName, exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const entries = Object.entries<{ types?: string; default: string }>(exports).filter(([, { types }]) => types);
  const api = new API({ cwd: root });
  try {
    const files = entries.map(([, { types = "" }]) => join(root, types));
    const { options } = api.parseCommandLine("--strict --module nodenext --lib esnext --types node".split(" "));
    const program = api.createProgram(files, options);
    const { checker } = program.getProject();
    const surface: Surface = { values: {}, types: {}, named: {} };
    const names = new Map<number, string>();

    function named(type: Type, wanted: string, describe: () => Shape): string {
      let name = names.get(type.id);
      if (!name) {
        for (name = wanted; name in surface.named; ) name += "'";
        names.set(type.id, name);
        surface.named[name] = "unknown";
        surface.named[name] = describe();
      }
      return `#${name}`;
    }

    function memberShape(symbol: TsSymbol, isOptional: boolean): Shape {
      const shape = shapeOf(checker.getTypeOfSymbol(symbol) as Type);
      return isOptional && Array.isArray(shape) ? union(shape.filter((member) => member !== "undefined")) : shape;
    }

    function signatureShape(signature: Signature): Shape {
      const parameters = signature.getParameters().map((parameter, index) => {
        const node = parameter.valueDeclaration?.resolve() as { questionToken?: unknown; dotDotDotToken?: unknown };
        const isOptional = Boolean(node?.questionToken ?? node?.dotDotDotToken);
        return [field(`${index}`, isOptional), memberShape(parameter, isOptional)];
      });
      return {
        [ARGUMENTS]: Object.fromEntries(parameters),
        "(result)": shapeOf(checker.getReturnTypeOfSignature(signature) as Type),
      };
    }

    function isPublic(property: TsSymbol): boolean {
      const node = property.valueDeclaration?.resolve() as { modifierFlags?: number } | undefined;
      const isHidden = (node?.modifierFlags ?? 0) & (ModifierFlags.Private | ModifierFlags.Protected);
      return !isHidden && !property.name.includes("#") && property.name !== "prototype";
    }

    function objectShape(type: Type): Fields {
      const fields: Fields = {};
      const elements = type.getStringIndexType() ? undefined : type.getNumberIndexType();
      if (elements) fields["[]"] = shapeOf(elements);
      // What comes from Array, or from Error's static side, differs with the versions of Node's and TypeScript's types.
      const inherits = elements !== undefined || type.getConstructSignatures().length > 0;
      for (const property of type.getProperties().filter(isPublic)) {
        if (inherits && isForeign(property, root)) continue;
        const isOptional = Boolean(property.flags & SymbolFlags.Optional);
        fields[field(property.name.replace(/^__@(\w+)@\d+$/, "[Symbol.$1]"), isOptional)] = memberShape(
          property,
          isOptional,
        );
      }
      const [values, calls, constructs] = [
        type.getStringIndexType(),
        type.getCallSignatures(),
        type.getConstructSignatures(),
      ];
      if (values) fields["[key]"] = shapeOf(values);
      if (calls.length > 0) fields["()"] = union(calls.map(signatureShape));
      if (constructs.length > 0) fields["new()"] = union(constructs.map(signatureShape));
      return fields;
    }

    function structureOf(type: Type): Shape {
      if (type.isUnionType()) return union(type.getTypes().map(shapeOf));
      if (type.isTypeReference() && (checker.isArrayType(type) || type.isTupleType())) {
        return { "[]": union(checker.getTypeArguments(type).map(shapeOf)) };
      }
      const symbol = type.getSymbol();
      if (!symbol || !(symbol.flags & (SymbolFlags.Class | SymbolFlags.Interface))) return objectShape(type);
      if (!isForeign(symbol, root)) {
        if (type.getConstructSignatures().length > 0) return objectShape(type);
        const declared = checker.getDeclaredTypeOfSymbol(symbol) as Type;
        const mark: Fields = symbol.flags & SymbolFlags.Class ? { "(class)": "true" } : {};
        return named(declared, symbol.name, () => ({ ...mark, ...objectShape(declared) }));
      }
      const count = CONTAINERS[symbol.name];
      if (!count || !type.isTypeReference()) return symbol.name;
      const given = checker.getTypeArguments(type).slice(0, count);
      return Object.fromEntries(given.map((argument, index) => [`<${symbol.name}${index || ""}>`, shapeOf(argument)]));
    }

    function shapeOf(type: Type): Shape {
      if (type.isErrorType()) throw new Error("A public type cannot be resolved. Run: npm run build");
      if (type.isTemplateLiteralType() || type.isStringMappingType()) return "`text`";
      if (type.isTypeParameter() || type.isConditionalType() || type.isIndexedAccessType() || type.isIndexType()) {
        const constraint = type.isTypeParameter() && checker.getBaseConstraintOfType(type);
        return constraint ? shapeOf(constraint) : "unknown";
      }
      if (type.flags & TypeFlags.Any) return "unknown";
      if (!type.isUnionType() && !type.isObjectType() && !type.isIntersectionType()) return checker.typeToString(type);
      const alias = type.getAliasSymbol();
      const isOwnName = alias && !isForeign(alias, root) && type.getAliasTypeArguments().length === 0;
      return isOwnName ? named(type, alias.name, () => structureOf(type)) : structureOf(type);
    }

    for (const [index, [path, entry]] of entries.entries()) {
      const loaded = await import(pathToFileURL(join(root, entry.default)).href);
      const module = checker.getSymbolOfSourceFile(files[index] as string) as TsSymbol;
      for (const exported of checker.getExportsOfModule(module)) {
        const symbol = exported.flags & SymbolFlags.Alias ? (checker.getAliasedSymbol(exported) as TsSymbol) : exported;
        const key = `${packageName}${path.slice(1)}: ${exported.name}`;
        if (exported.name in loaded) surface.values[key] = shapeOf(checker.getTypeOfSymbol(symbol) as Type);
        if (symbol.flags & SymbolFlags.Type)
          surface.types[key] = shapeOf(checker.getDeclaredTypeOfSymbol(symbol) as Type);
      }
    }
    return surface;
  } finally {
    api.close();
  }
}
