import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";

export const ROOT = fileURLToPath(new URL("../../", import.meta.url));

export const releases = readdirSync(join(ROOT, "test/released")).filter((name) => /^\d/.test(name));

export function fixture(release: string, name: string) {
  const content = readFileSync(join(ROOT, "test/released", release, name));
  return name.endsWith(".gz") ? gunzipSync(content) : content;
}

export const jsonFixture = (release: string, name: string) => JSON.parse(fixture(release, name).toString());

/** A line as `sha256sum` writes it, for a path from the repository's root. */
export function digestLine(path: string) {
  return `${createHash("sha256")
    .update(readFileSync(join(ROOT, path)))
    .digest("hex")}  ${path}`;
}
