import { realpathSync, statSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { defineTool, type Tool, ToolError } from "../../assistant/index.js";
import { validate } from "../../conversation/validate.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { pageShape, showFile } from "../show-file.js";
import { readSkillFile, type SkillFile } from "./skill-file.js";
import { findSkills, listSkillFiles, resolveWithin, type SkillPlace } from "./skill-folder.js";

export interface SkillOptions {
  /** Holds a folder with a SKILL.md for each skill, at any depth, or is one skill. A list names several such folders. */
  folder: string | URL | (string | URL)[];
}

type Skill = SkillPlace & Pick<SkillFile, "name" | "description">;

const folderSchema = z.union([z.string().min(1), z.instanceof(URL).transform((url) => fileURLToPath(url))]);
const optionsSchema = z.strictObject({ folder: z.union([folderSchema, z.array(folderSchema).min(1)]) });
const nameSchema = z.string().trim().describe("The skill's name.");

const FILES_NAMED = 100;

function warnOfLink(path: string): void {
  const message = `skillTools leaves out ${path}, a link that leads out of its folder. Add its target to the list in "folder".`;
  process.emitWarning(message, "EverloopWarning");
}

function skillsIn(given: string): Skill[] {
  if (!statSync(given, { throwIfNoEntry: false })?.isDirectory()) {
    throw new EverloopError(
      "INVALID_TOOL",
      `${resolve(given)} is not a folder. Give skillTools the one that holds the skills.`,
    );
  }
  return findSkills(realpathSync(given), warnOfLink).flatMap((place) => {
    const path = join(place.folder, place.file);
    try {
      const { name, description, isForModel } = readSkillFile(path);
      return isForModel ? [{ ...place, name, description }] : [];
    } catch (error) {
      throw new EverloopError(
        "INVALID_TOOL",
        `The skill ${path} cannot be used: ${messageOf(error)}. Fix it, or move it away.`,
      );
    }
  });
}

function skillsByName(folders: string[]): Map<string, Skill> {
  const skills = new Map<string, Skill>();
  for (const skill of folders.flatMap(skillsIn)) {
    const other = skills.get(skill.name)?.folder ?? skill.folder;
    if (other !== skill.folder) {
      throw new EverloopError(
        "INVALID_TOOL",
        `${other} and ${skill.folder} are both named "${skill.name}". Rename one.`,
      );
    }
    skills.set(skill.name, skill);
  }
  if (skills.size > 0) return skills;
  const message = `There is no skill for a model in ${folders.join(", ")}. Give each skill a folder there, with a SKILL.md.`;
  throw new EverloopError("INVALID_TOOL", message);
}

/** Checked at each use, since the folder may have changed. */
async function locate({ folder, name }: Skill, path: string): Promise<string> {
  const real = resolveWithin(folder, path.replaceAll("\\", "/"));
  const found = real === undefined ? undefined : await stat(real);
  if (real === undefined || !found?.isFile()) {
    throw new ToolError(`The skill "${name}" has no file "${path}". Use a path from the list that load_skill gives.`);
  }
  if (found.size <= LIMITS.skillFileBytes) return real;
  throw new ToolError(`"${path}" is over ${LIMITS.skillFileBytes / 2 ** 20} MB, and cannot be read.`);
}

async function load(skill: Skill): Promise<string> {
  const { body } = readSkillFile(await locate(skill, skill.file));
  const files = listSkillFiles(skill, FILES_NAMED + 1);
  const list = [...files.slice(0, FILES_NAMED), ...(files.length > FILES_NAMED ? ["(and more)"] : [])].join("\n");
  return [`The skill "${skill.name}". Follow it from now on.`, body, list && `Its files, for read_skill_file:\n${list}`]
    .filter(Boolean)
    .join("\n\n");
}

/**
 * `load_skill` and `read_skill_file`, for skills in the open SKILL.md format. The system message gains each skill's name
 * and description, and the model loads the rest when it needs it. A loaded skill outlasts summaries.
 * @example
 * const analyst = createAssistant({ name: "analyst", model: "gpt-6-luna", tools: skillTools({ folder: "./skills" }) });
 * @throws EverloopError `INVALID_TOOL`, which names a SKILL.md that cannot be used.
 */
export function skillTools(options: SkillOptions): Tool[] {
  const { folder } = validate(optionsSchema, options, "INVALID_TOOL", "The argument of skillTools");
  const skills = skillsByName([folder].flat());
  const find = (name: string): Skill => {
    const skill = skills.get(name);
    if (skill) return skill;
    throw new ToolError(`There is no skill named "${name}". Use one of: ${[...skills.keys()].join(", ")}.`);
  };
  const catalogue = [...skills.values()].map(({ name, description }) => `- ${name}: ${description}`).join("\n");

  return [
    defineTool({
      name: "load_skill",
      description: "Get the instructions of one of your skills.",
      instructions: `You have these skills. When a task fits one, call load_skill before you begin, and follow what it says.\n${catalogue}`,
      keepResult: true,
      sideEffects: false,
      input: z.object({ name: nameSchema }),
      run: ({ name }) => load(find(name)),
    }),
    defineTool({
      name: "read_skill_file",
      description: "Read a file that belongs to a skill. A long one comes in pages.",
      instructions: "When a skill refers to one of its files, open that with read_skill_file.",
      sideEffects: false,
      input: z.object({ name: nameSchema, path: z.string().describe("From the skill's folder."), ...pageShape }),
      run: async ({ name, path, ...page }) => showFile(path, await readFile(await locate(find(name), path)), page),
    }),
  ];
}
