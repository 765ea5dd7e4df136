import { fileURLToPath } from "node:url";
import { readCommands } from "./commands.js";
import { readDeclarations } from "./declarations.js";
import { readRoutes } from "./routes.js";
import type { Surface } from "./shape.js";
import { readVariables } from "./variables.js";

const root = fileURLToPath(new URL("../../../", import.meta.url));

/** How each part of the API report is read from the built package. `folder` is for temporary files. */
export const READERS: Record<string, (folder: string) => Surface | Promise<Surface>> = {
  exports: () => readDeclarations(root),
  routes: readRoutes,
  commands: () => readCommands(root),
  variables: () => readVariables(root),
};

/** JSON with one line for each name. */
export function formatSurface(surface: Surface): string {
  const sections = Object.entries(surface).map(([section, fields]) => {
    const lines = Object.entries(fields).map(
      ([name, shape]) => `\n  ${JSON.stringify(name)}: ${JSON.stringify(shape)}`,
    );
    return `"${section}": {${lines.join(",")}\n}`;
  });
  return `{${sections.join(",\n")}}\n`;
}
