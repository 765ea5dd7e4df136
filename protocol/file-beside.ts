/**
 * For a script that runs in a thread or a process of its own. Written as `new URL(name, import.meta.url)`, a bundler
 * would copy it away from the modules that it imports, or fail on those.
 */
export function fileBeside(moduleUrl: string, name: string): URL {
  return new URL(name, moduleUrl);
}
