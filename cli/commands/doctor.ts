import { messageOf } from "../../protocol/errors.js";
import { EXIT } from "../exit-codes.js";
import {
  findTemporalBin,
  listWorkers,
  loadApp,
  MigrationNeededError,
  openDatabase,
  openTemporal,
  resolveSettings,
  type Settings,
} from "../internals.js";
import { checkModel, targetsIn, type Verdict } from "../model-checks.js";
import { defaultModel, hasProvider } from "../model-settings.js";
import { type GlobalOptions, settingsFrom } from "../options.js";
import { printJson, printTable } from "../terminal.js";

interface Finding {
  check: string;
  status: "ok" | "warning" | "failed";
  detail: string;
}

function checkNode(): Verdict {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  if (major > 20 || (major === 20 && minor >= 19)) return ["ok", process.version];
  return ["failed", `This is ${process.version}. Install Node 20.19 or later.`];
}

async function checkDatabase({ databaseUrl, migrate }: Settings): Promise<Verdict> {
  try {
    const database = await openDatabase(databaseUrl, { migrate: false });
    await database.write(async () => {}).finally(() => database.close());
    return ["ok", `${database.dialect === "sqlite" ? "SQLite" : "PostgreSQL"} at ${database.location}`];
  } catch (error) {
    if (migrate && error instanceof MigrationNeededError)
      return ["ok", `${error.location}, to be migrated at first use`];
    throw error;
  }
}

async function checkTemporal(settings: Settings): Promise<Verdict> {
  if (!settings.temporal.address && !findTemporalBin(settings.temporalBin)) {
    return ["warning", "Temporal's CLI is not on this machine. It is installed at first use."];
  }
  const temporal = await openTemporal(settings);
  await temporal.close();
  const place = `${temporal.connectionOptions.address}, namespace ${temporal.namespace}`;
  return ["ok", temporal.embedded ? `embedded, at ${place}; while in use, its UI is ${temporal.uiUrl}` : place];
}

async function checkWorkers({ databaseUrl, taskQueue }: Settings): Promise<Verdict> {
  // What is wrong with the database is reported above.
  const database = await openDatabase(databaseUrl, { migrate: false }).catch(() => undefined);
  const workers = database ? await listWorkers(database, taskQueue).finally(() => database.close()) : [];
  if (workers.length === 0)
    return ["warning", `None seen on task queue "${taskQueue}". Start one with "everloop dev".`];
  const assistants = new Set(workers.flatMap((worker) => Object.keys(worker.assistants)));
  return ["ok", `${workers.length} on task queue "${taskQueue}", with ${[...assistants].join(", ")}`];
}

async function examineModels(app: string | undefined, online: boolean): Promise<Finding[]> {
  if (app === undefined) {
    const unset: Verdict = [
      "warning",
      'Set OPENAI_API_KEY or OPENAI_BASE_URL, or check an app\'s own models with "everloop doctor app.ts".',
    ];
    return [await examine("Model", () => (hasProvider() ? checkModel({ model: defaultModel() }, online) : unset))];
  }
  const { assistants } = await loadApp(app);
  return Promise.all(
    assistants.flatMap((assistant) =>
      targetsIn(assistant).map((target) => examine(`Model of ${assistant.name}`, () => checkModel(target, online))),
    ),
  );
}

async function examine(check: string, examination: () => Verdict | Promise<Verdict>): Promise<Finding> {
  try {
    const [status, detail] = await examination();
    return { check, status, detail };
  } catch (error) {
    return { check, status: "failed", detail: messageOf(error) };
  }
}

/** Installs nothing, migrates nothing and calls no model. */
export async function doctor(app: string | undefined, options: GlobalOptions & { online?: boolean }): Promise<void> {
  const settings = resolveSettings(settingsFrom(options));
  const findings = await Promise.all([
    examine("Node", checkNode),
    examine("Database", () => checkDatabase(settings)),
    examine("Temporal", () => checkTemporal(settings)),
    examine("Workers", () => checkWorkers(settings)),
  ]);
  findings.push(...(await examineModels(app, options.online === true)));
  if (options.json) printJson(findings);
  else printTable(findings.map(({ check, status, detail }) => [check, status, detail]));
  if (findings.some(({ status }) => status === "failed")) process.exitCode = EXIT.failed;
}
