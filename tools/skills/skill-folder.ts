// Finds skills and their files. Every path is resolved to its real place first, so no link leads out of the folder.
import { readdirSync, realpathSync, statSync } from "node:fs";
import { isAbsolute, join, relative, resolve, sep } from "node:path";

const SKILL_FILE = /^skill\.md$/i;

function isLeftOut(name: string): boolean {
  return name.startsWith(".") || name === "node_modules" || name === "__pycache__";
}

/** The real path of what is at `path` below `root`, unless that is outside, hidden or missing. `root` is a real path. */
export function resolveWithin(root: string, path: string): string | undefined {
  try {
    const real = realpathSync(resolve(root, path));
    const within = relative(root, real);
    // ".." is hidden too.
    return isAbsolute(within) || within.split(sep).some(isLeftOut) ? undefined : real;
  } catch {
    return undefined;
  }
}

interface Entry {
  name: string;
  /** `undefined` for a link that leads out, or nowhere. */
  real: string | undefined;
  isFolder: boolean;
}

/** In the same order on every machine, since it is the order in the prompt. */
function entriesOf(root: string, folder: string): Entry[] {
  const names = readdirSync(folder).filter((name) => !isLeftOut(name));
  return names.sort().map((name) => {
    const real = resolveWithin(root, join(folder, name));
    return { name, real, isFolder: real !== undefined && statSync(real).isDirectory() };
  });
}

export interface SkillPlace {
  /** Its real path. */
  folder: string;
  file: string;
}

/** `root` itself if it has a SKILL.md, and else each folder below it that has. `refused` is told of links that are not followed. */
export function findSkills(root: string, refused: (path: string) => void): SkillPlace[] {
  const places: SkillPlace[] = [];
  // A set, so that a link to a folder that was seen adds nothing.
  const folders = new Set([root]);
  for (const folder of folders) {
    const entries = entriesOf(root, folder);
    const own = entries.find(({ name, isFolder }) => SKILL_FILE.test(name) && !isFolder);
    if (own && resolveWithin(folder, own.name)) places.push({ folder, file: own.name });
    else if (own) refused(join(folder, own.name));
    for (const { name, real, isFolder } of own ? [] : entries) {
      if (real === undefined) refused(join(folder, name));
      else if (isFolder) folders.add(real);
    }
  }
  return places;
}

/** The paths of a skill's other files, the nearest first. */
export function listSkillFiles({ folder, file }: SkillPlace, limit: number): string[] {
  const paths: string[] = [];
  const prefixes = new Map([[folder, ""]]);
  for (const [one, prefix] of prefixes) {
    for (const { name, real, isFolder } of entriesOf(folder, one)) {
      if (real === undefined || prefix + name === file) continue;
      if (!isFolder) paths.push(prefix + name);
      else if (!prefixes.has(real)) prefixes.set(real, `${prefix}${name}/`);
    }
    if (paths.length >= limit) break;
  }
  return paths.slice(0, limit);
}
