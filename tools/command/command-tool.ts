import { z } from "zod";
import type { ToolContext } from "../../assistant/index.js";
import { type Duration, defineTool, type Tool, type ToolOptions } from "../../assistant/index.js";
import { functionSchema, validate } from "../../conversation/validate.js";
import { LIMITS } from "../../protocol/limits.js";
import { durationSchema } from "../internals.js";
import { GRACE_MS, runCommand } from "./run-command.js";

/** How a program is run, whatever it is asked to do. */
export interface ProgramOptions {
  /** A name on PATH, or a path. No shell is involved. */
  command: string;
  /** Default: the worker's. */
  cwd?: string;
  /** Added to PATH, HOME and the few others that every program needs. The worker's other variables are withheld. */
  env?: Record<string, string | undefined>;
  /** Default: 10 minutes. */
  timeout?: Duration;
  /** The program is stopped when it prints more on stdout. Default: 1 MB. */
  maxOutputBytes?: number;
  /** Default: true, since a program may have done half of its work when the worker died. */
  atMostOnce?: boolean;
  approvalTimeout?: Duration;
}

export interface CommandOptions<Input extends z.ZodType>
  extends ProgramOptions,
    Pick<ToolOptions<Input>, "name" | "description" | "needsApproval" | "reconcile"> {
  /** Default: `{ task: string }`. */
  input?: Input;
  args?: string[] | ((input: z.output<Input>) => string[]);
  /** Default: the task; with an `input` of your own, that input as JSON. */
  stdin?(input: z.output<Input>, ctx: ToolContext): string | Promise<string>;
  /** Turns stdout into the tool's result. Default: stdout as it is. */
  result?(stdout: string, input: z.output<Input>, ctx: ToolContext): unknown;
}

const INHERITED = ["PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR"];
const INHERITED_ON_WINDOWS = ["SYSTEMROOT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "PATHEXT", "TEMP"];

const taskSchema = z.object({
  task: z.string().min(1).describe("The whole task. The program sees nothing of this conversation."),
});

const programSchema = z.object({
  command: z.string().min(1),
  args: z
    .union([z.array(z.string()), functionSchema()], "Use a list of strings, or a function that returns one")
    .optional(),
  cwd: z.string().optional(),
  env: z.record(z.string(), z.string().optional()).optional(),
  timeout: durationSchema.default(10 * 60_000),
  maxOutputBytes: z
    .int()
    .min(1)
    .max(LIMITS.contentBytes)
    .default(2 ** 20),
  stdin: functionSchema().optional(),
  result: functionSchema().optional(),
});

function inheritedEnv(): Record<string, string | undefined> {
  return Object.fromEntries([...INHERITED, ...INHERITED_ON_WINDOWS].map((name) => [name, process.env[name]]));
}

/**
 * A tool that hands its input to another program, and returns what that prints.
 * @example
 * const gitLog = commandTool({
 *   name: "git_log",
 *   description: "The latest commits that touched a path.",
 *   command: "git",
 *   input: z.object({ path: z.string() }),
 *   args: ({ path }) => ["log", "--oneline", "-20", "--", path],
 * });
 */
export function commandTool<Input extends z.ZodType = typeof taskSchema>(options: CommandOptions<Input>): Tool<Input> {
  const { timeout, maxOutputBytes } = validate(programSchema, options, "INVALID_TOOL", "The argument of commandTool");
  const { command, args = [], cwd, env, input, stdin, result, maxOutputBytes: _checked, ...tool } = options;
  const defaultStdin = (value: unknown): string => (input ? JSON.stringify(value) : taskSchema.parse(value).task);
  return defineTool<Input>({
    ...tool,
    input: input ?? (taskSchema as z.ZodType as Input),
    atMostOnce: tool.atMostOnce ?? true,
    // The command's own limit comes first, because it can say what the program had printed.
    timeout: timeout + 5 * GRACE_MS,
    async run(value, ctx) {
      const job = {
        command,
        args: typeof args === "function" ? args(value) : args,
        stdin: await (stdin ?? defaultStdin)(value, ctx),
        cwd,
        env: { ...inheritedEnv(), ...env, EVERLOOP_CALL_ID: ctx.idempotencyKey },
        timeoutMs: timeout,
        maxOutputBytes,
      };
      const stdout = await runCommand(job, ctx);
      return result ? result(stdout, value, ctx) : stdout || "The program succeeded, and printed nothing.";
    },
  });
}
