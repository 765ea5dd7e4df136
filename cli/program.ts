// Declares the commands. Each is loaded only when it runs, which keeps --help quick.

import { createRequire } from "node:module";
import { Command, InvalidArgumentError, Option } from "commander";
import { APPROVAL_STATUSES, MODES, SESSION_STATUSES } from "../protocol/state.js";
import { USAGE_KEYS } from "../protocol/usage.js";

const { version } = createRequire(import.meta.url)("everloop/package.json") as { version: string };

export const program: Command = new Command("everloop")
  .description("AI assistant sessions that survive crashes.")
  .version(version)
  .option("--home <folder>", "where data is kept (EVERLOOP_HOME, default: ~/.everloop)")
  .option("--task-queue <name>", "Temporal's task queue (EVERLOOP_TASK_QUEUE, default: everloop)")
  .option("--dotenv <file>", "load variables from this file instead of .env")
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError("Add --help to see the usage.")
  .exitOverride()
  .hook("preAction", async () => (await import("./dotenv.js")).loadDotenv(program.opts().dotenv));

/** A handler takes the command's arguments, then all of its options. */
type Handler = (...args: never[]) => Promise<void>;

function run<Name extends string>(load: () => Promise<Record<NoInfer<Name>, Handler>>, name: Name) {
  return async function (this: Command): Promise<void> {
    await (await load())[name](...([...this.processedArgs, this.optsWithGlobals()] as never[]));
  };
}

function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("Use a whole number.");
  return Number(text);
}

function command(parent: Command, usage: string, description: string): Command {
  return parent.command(usage).description(description);
}

function withJson(parent: Command, usage: string, description: string): Command {
  return command(parent, usage, description).option("--json", "print JSON");
}

function startingSessions(target: Command): Command {
  return target
    .option("-a, --assistant <name>", "for a new session (default: the only one that the workers have)")
    .option("-u, --user <id>", "whose memory a new session uses (default: the session's id)")
    .option("--tenant <id>", "the tenant of a new session");
}

function answering(target: Command): Command {
  return target
    .option("--id <id>", "the message's id; sending it again gives the same reply")
    .option("--no-wait", "print the turn's id as soon as the message is safe");
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function attaching(target: Command): Command {
  return answering(target)
    .option("--image <file-or-url>", "attach an image")
    .option("--file <file-or-url>", "attach a file, such as a PDF; may be repeated", collect);
}

function serving(target: Command): Command {
  return target
    .option("--host <address>", "where the API and the console listen (default: 127.0.0.1)")
    .option("-p, --port <number>", "their port (default: 7420)", wholeNumber)
    .option("--allow-origin <origin>", "let pages of this origin call the API; can be repeated", collect);
}

const running = () => import("./commands/run.js");
const sessions = () => import("./commands/sessions.js");
const control = () => import("./commands/control.js");
const handover = () => import("./commands/handover.js");
const rewinding = () => import("./commands/rewind.js");
const transfer = () => import("./commands/transfer.js");
const deliveries = () => import("./commands/outbox.js");
const workspace = () => import("./commands/files.js");
const memories = () => import("./commands/memory.js");

program.commandsGroup("Run:");
command(program, "init [folder]", "write a small project, with an assistant, a tool and a test")
  .option("--from <source>", "where it installs Everloop from: a folder, a tarball or a git URL (default: this copy)")
  .action(run(() => import("./commands/init.js"), "init"));
serving(command(program, "dev [app]", "run a worker, the API and the console; without an app, a general assistant"))
  .option("-m, --model <name>", "the general assistant's model (EVERLOOP_MODEL, default: gpt-6-luna)")
  .option(
    "--watch <file>",
    "also reload when this file changes, such as a prompt; can be repeated",
    (file, all: string[] = []) => [...all, file],
  )
  .option("--no-reload", "do not reload when the app, a module that it imports or .env changes")
  .action(run(() => import("./commands/dev.js"), "dev"));
command(program, "worker <app>", "run an app's assistants; SIGTERM drains").action(run(running, "worker"));
serving(command(program, "serve", "serve the HTTP API and the web console; it runs no worker")).action(
  run(() => import("./commands/serve.js"), "serve"),
);

program.commandsGroup("Talk:");
startingSessions(command(program, "chat [session]", "chat in a new or an existing session"))
  .option("--app <file>", "also run this app's worker, in the same process")
  .action(run(() => import("./commands/chat.js"), "chat"));
startingSessions(
  attaching(withJson(program, "send <session> <text>", 'send a message ("-" reads it from input), print the reply')),
)
  .addOption(new Option("--mode <mode>", "what to do about a running turn").choices(MODES).default("queue"))
  .action(run(() => import("./commands/send.js"), "send"));
attaching(
  withJson(program, "edit <session> <turn> <text>", "take back a turn and all later ones, and send this instead"),
).action(run(rewinding, "edit"));
answering(
  withJson(program, "regenerate <session> <turn>", "take back a turn and all later ones, and answer it again"),
).action(run(rewinding, "regenerate"));
withJson(program, "rewind <session> <turn>", "take back a turn and all later ones, and undo their calls")
  .option("--dry-run", "only show what would be taken back")
  .action(run(rewinding, "rewind"));
command(program, "feedback <session> <turn>", "keep what someone thought of a turn")
  .option("--score <number>", "on a scale of your own", Number)
  .option("--comment <text>", "in words")
  .option("--by <name>", "whose it is")
  .action(run(rewinding, "feedback"));
command(program, "approve <session> [approval]", "let a waiting tool call run")
  .option("--by <name>", "who decides, for the record")
  .option("--input <json>", "arguments to run with, in place of the model's")
  .action(run(control, "approve"));
command(program, "deny <session> [approval]", "refuse a waiting tool call")
  .option("-r, --reason <text>", "what the model is told")
  .option("--by <name>", "who decides, for the record")
  .action(run(control, "deny"));
withJson(program, "approvals", "list the approvals of all sessions")
  .addOption(new Option("--status <status>", "which").choices(APPROVAL_STATUSES).default("pending"))
  .option("--tenant <id>", "only this tenant's")
  .option("-n, --limit <count>", "how many", wholeNumber, 50)
  .option("--after <approval>", "go on after this one")
  .action(run(control, "approvals"));
command(program, "complete <call> [result]", "give an external call its result, as JSON")
  .option("--error <text>", "fail the call with this message")
  .option("--by <name>", "who completes it, for the record")
  .action(run(control, "complete"));
command(program, "cancel <session> [turn]", "stop the running turn, or the named one").action(run(control, "cancel"));
command(program, "handoff <session> <assistant>", "have another assistant go on").action(run(handover, "handOff"));
for (const [name, rest, summary] of [
  ["pause", "", "take a conversation over from its assistant"],
  ["reply", " <text...>", "speak in the assistant's place"],
  ["resume", "", "hand a conversation back to its assistant"],
] as const) {
  command(program, `${name} <session>${rest}`, summary)
    .option("--by <name>", "who does it, for the record")
    .action(run(handover, name));
}

program.commandsGroup("Inspect:");
withJson(program, "sessions", "list sessions")
  .option("-u, --user <id>", "only this user's")
  .option("--tenant <id>", "only this tenant's")
  .addOption(new Option("--status <status>", "only those in this state").choices(SESSION_STATUSES))
  .option("--search <words>", "only those with these words in the id or the title")
  .option("--metadata <json>", "only those whose metadata has these values")
  .option("--recent", "the most recently active first (default: by id)")
  .option("-n, --limit <count>", "how many", wholeNumber, 50)
  .option("--after <session>", "continue after this session")
  .action(run(sessions, "list"));
withJson(program, "state <session>", "show what a session is doing").action(run(sessions, "state"));
withJson(program, "history <session>", "show a session's messages").action(run(sessions, "history"));
withJson(program, "usage", "show tokens and cost, from the ledger")
  .option("--by <keys>", `some of ${USAGE_KEYS.join(", ")}, with commas between`, "day")
  .option("--since <time>", "from this day (in UTC) or time on (ISO 8601)")
  .option("--until <time>", "before this day or time")
  .option("--tenant <id>", "only this tenant's")
  .option("-u, --user <id>", "only this user's")
  .action(run(() => import("./commands/usage.js"), "usage"));
withJson(program, "turns <session>", "list a session's latest turns")
  .option("-n, --limit <count>", "how many", wholeNumber, 50)
  .action(run(rewinding, "turns"));
command(program, "request <session> <turn>", "print what the model was sent, as JSON")
  .option("--step <number>", "which of the turn's model calls", wholeNumber, 0)
  .action(run(rewinding, "request"));

withJson(program, "replay [sources...]", "run stored turns on a changed app, with no tool run, and compare")
  .addHelpText("after", "\nA source is an export file or a session's id. Without any, all sessions are replayed.")
  .requiredOption("--app <file>", "the app whose assistants answer")
  .option("--with <name>", "the one of them that answers, in the place of the sessions' own")
  .option("-a, --assistant <name>", "only turns that this assistant answered")
  .option("--since <time>", "only turns from this day (in UTC) or time on (ISO 8601)")
  .option("--until <time>", "only turns before this day or time")
  .option("--feedback", "only turns with feedback")
  .option("--min-score <number>", "only turns with at least this score", Number)
  .option("--max-score <number>", "only turns with at most this score", Number)
  .option("--turn <id>", "only this turn; can be repeated", collect)
  .option("-n, --limit <count>", "only this many turns, the latest", wholeNumber)
  .addOption(
    new Option("--compare <what>", "with calls, a reply may be worded differently").choices(["replies", "calls"]),
  )
  .option("--judge <name>", "a model, or an assistant of the app, that compares replies which differ")
  .option("--checks <file>", "a module whose exported functions check each turn")
  .option("--allow-changes", "fail only for an error, a check, or a reply that is judged worse")
  .option("-c, --concurrency <count>", "how many turns run at once (default: 4)", wholeNumber)
  .option("--report <file>", "write a web page that shows before and after, side by side")
  .action(run(() => import("./commands/replay.js"), "replay"));

const files = command(program, "files", "read and change the files in a session's workspace");
withJson(files, "list <session> [folder]", "list them").action(run(workspace, "list"));
command(files, "get <session> <path> [file]", "print one, or save it").action(run(workspace, "get"));
command(files, "put <session> <path> <file>", 'store one ("-" reads input)').action(run(workspace, "put"));
command(files, "delete <session> <path>", "delete one").action(run(workspace, "remove"));

const memory = command(program, "memory", "read and change a user's long-term memory");
const METADATA = ["--metadata <json>", "a JSON object to keep with it"] as const;
function finding(target: Command, limit: number): Command {
  return target
    .option("-n, --limit <count>", "how many", wholeNumber, limit)
    .addOption(new Option("--kind <kind>", "only facts, or only conversation turns").choices(["fact", "turn"]))
    .option("--metadata <json>", "only entries whose metadata has these values")
    .option("--since <time>", "only from this time on (ISO 8601)")
    .option("--before <time>", "only before this time (ISO 8601)");
}
withJson(memory, "add <user> <text>", "store a fact")
  .option(...METADATA)
  .action(run(memories, "add"));
finding(withJson(memory, "search <user> <query>", "find the best matches"), 10).action(run(memories, "search"));
finding(withJson(memory, "list <user>", "list entries, the newest first"), 50)
  .option("--after <id>", "continue after this entry")
  .action(run(memories, "list"));
withJson(memory, "get <user> <id>", "show one entry").action(run(memories, "get"));
withJson(memory, "update <user> <id> [text]", "replace an entry's text or metadata")
  .option(...METADATA)
  .action(run(memories, "update"));
command(memory, "delete <user> <id>", "remove an entry and its history").action(run(memories, "remove"));
command(memory, "clear <user>", "remove all of a user's memory")
  .option("-y, --yes", "do not ask first")
  .action(run(memories, "clear"));

const outbox = command(program, "outbox", "see and resend what event handlers and webhooks have not heard");
function picking(target: Command): Command {
  return target
    .option("-s, --session <id>", "only this session's events")
    .addOption(new Option("--status <status>", "only events in this state").choices(["pending", "failed"]));
}
withJson(outbox, "list", "list subscribers, with the size of each backlog").action(run(deliveries, "subscribers"));
picking(withJson(outbox, "backlog <subscriber>", "list its events, the oldest first"))
  .option("-n, --limit <count>", "how many", wholeNumber, 50)
  .option("--after <event>", "continue after this event")
  .action(run(deliveries, "backlog"));
picking(command(outbox, "resend <subscriber> [event]", "try its backlog again now")).action(run(deliveries, "resend"));
picking(command(outbox, "discard <subscriber> [event]", "drop its backlog for good"))
  .option("-y, --yes", "needed unless one event is named")
  .action(run(deliveries, "discard"));
command(outbox, "unsubscribe <subscriber>", "stop keeping what no running worker subscribes to, and drop its backlog")
  .option("-y, --yes", "confirm it")
  .action(run(deliveries, "unsubscribe"));

const schedules = command(program, "schedules", "list, set, pause and trigger schedules");
const scheduling = () => import("./commands/schedules.js");
withJson(schedules, "list", "list them, with each one's next and last run")
  .option("-u, --user <id>", "only this user's")
  .option("-s, --session <id>", "only those into this session")
  .action(run(scheduling, "list"));
withJson(schedules, "set <schedule> <cron> <text>", "create one, or replace its definition")
  .requiredOption("-a, --assistant <name>", "who answers")
  .option("-z, --time-zone <name>", "an IANA name (default: UTC)")
  .option("-s, --session <id>", "the session that gets every run (default: a new one for each)")
  .option("-u, --user <id>", "whose memory the runs use")
  .addOption(new Option("--overlap <policy>", "while the last run goes on (default: skip)").choices(["skip", "allow"]))
  .option("--max-delay <duration>", "skip a run that would start later than this, such as 2h")
  .action(run(scheduling, "set"));
withJson(schedules, "pause <schedule>", "start no more runs").action(run(scheduling, "pause"));
withJson(schedules, "resume <schedule>", "go on with the next occurrence").action(run(scheduling, "resume"));
withJson(schedules, "trigger <schedule>", "start a run now").action(run(scheduling, "trigger"));
command(schedules, "delete <schedule>", "end it; its sessions stay").action(run(scheduling, "remove"));

program.commandsGroup("Maintain:");
command(program, "update <session>", "change what an application says of a session")
  .option("--title <text>", 'its title; "" removes it')
  .option("--metadata <json>", "values that replace the stored ones key by key; null removes a key")
  .option("--ttl <time>", 'erase it after this long without a change, such as "30 days"; "never"; or "default"')
  .action(run(sessions, "update"));
const user = command(program, "user", "export or erase everything about one person");
command(user, "export <user> [file]", "write their sessions, memories and the rest as JSON Lines").action(
  run(transfer, "exportUser"),
);
command(user, "erase <user>", "remove all of that for good")
  .option("-y, --yes", "do not ask first")
  .action(run(transfer, "eraseUser"));
command(program, "export <session> [file]", "write a session as JSON Lines").action(run(transfer, "exportSession"));
command(program, "import <file>", 'make a session from an export ("-" reads input)')
  .option("--id <session>", "the new session's id (default: the exported one)")
  .action(run(transfer, "importSession"));
command(program, "migrate", "apply pending database migrations").action(
  run(() => import("./commands/migrate.js"), "migrate"),
);
command(program, "copy [home]", "copy a SQLite home into the PostgreSQL of EVERLOOP_DATABASE_URL").action(
  run(() => import("./commands/copy.js"), "copy"),
);
withJson(program, "doctor [app]", "check the set-up, and an app's models")
  .option("--online", "ask providers whether each model exists, and when it shuts down")
  .action(run(() => import("./commands/doctor.js"), "doctor"));
program.helpCommand(false);
