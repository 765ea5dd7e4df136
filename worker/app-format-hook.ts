import type { ResolveHook } from "node:module";

/** Everloop is ESM, so an app's TypeScript is too, even in a project whose package.json does not say so. */
export const resolve: ResolveHook = async (specifier, context, nextResolve) => {
  const resolved = await nextResolve(specifier, context);
  return /^file:.*\.tsx?$/.test(resolved.url) ? { ...resolved, format: "module" } : resolved;
};
