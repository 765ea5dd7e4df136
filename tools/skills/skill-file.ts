// SKILL.md, as agentskills.io specifies it: YAML between two lines of dashes, and then Markdown.
import { readFileSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { parse } from "yaml";
import { z } from "zod";
import { decodeText } from "../../conversation/decode-text.js";
import { describeIssues } from "../../conversation/validate.js";
import { messageOf } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";

export interface SkillFile {
  name: string;
  description: string;
  /** Whether its author leaves it to a model to load it. */
  isForModel: boolean;
  body: string;
}

const FRONT_MATTER = /^---[ \t]*\n([\s\S]*?)(?<=\n)---[ \t]*(?:\n|$)/;
/** A field whose value is not quoted, with the lines that continue it. */
const PLAIN_FIELD = /^([\w-]+):[ \t]+([^\s"'|>].*(?:\n+[ \t]+\S.*)*)/gm;

const oneLine = z
  .string()
  .overwrite((text) => text.replace(/\s+/g, " ").trim())
  .min(1);

const fieldsSchema = z.looseObject({
  name: oneLine.max(LIMITS.skillNameLength).optional(),
  description: oneLine.max(LIMITS.skillDescriptionLength),
  "disable-model-invocation": z.unknown().optional(),
});

/**
 * Published skills often have a bare ": " or " #" in a description. YAML refuses the one and drops what follows the
 * other, so such a value is taken to the end of its line, as its author meant. A no-break space comes from copying a web page.
 */
function parseFields(yaml: string): unknown {
  const quoted = yaml
    .replaceAll("\u00A0", " ")
    .replace(PLAIN_FIELD, (field, key: string, value: string) =>
      key === "description" || !/ #/.test(value) ? `${key}: ${JSON.stringify(value.trim())}` : field,
    );
  return parse(quoted, { schema: "failsafe", logLevel: "error" });
}

/** @throws Error whose message completes "It cannot be used:" */
export function readSkillFile(path: string): SkillFile {
  if (statSync(path).size > LIMITS.skillFileBytes) throw new Error(`it is over ${LIMITS.skillFileBytes / 2 ** 20} MB`);
  const text = decodeText(readFileSync(path)).replace(/\r\n?/g, "\n").trimStart();
  const [front, yaml = ""] = FRONT_MATTER.exec(text) ?? [];
  if (!front) throw new Error('it does not begin with a name and a description between two lines of "---"');
  let given: unknown;
  try {
    given = parseFields(yaml);
  } catch (error) {
    throw new Error(`its front matter is not YAML: ${messageOf(error).split("\n")[0]?.replace(/:$/, "")}`);
  }
  const { data, error } = fieldsSchema.safeParse(given ?? {});
  if (error) throw new Error(`in its front matter, ${describeIssues(error)}`);
  return {
    name: data.name ?? basename(dirname(path)),
    description: data.description,
    isForModel: !/^true$/i.test(String(data["disable-model-invocation"])),
    body: text.slice(front.length).trim(),
  };
}
