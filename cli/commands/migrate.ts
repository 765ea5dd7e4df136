import { openDatabase, resolveSettings } from "../internals.js";
import { type GlobalOptions, settingsFrom } from "../options.js";
import { print } from "../terminal.js";

export async function migrate(options: GlobalOptions): Promise<void> {
  const database = await openDatabase(resolveSettings(settingsFrom(options)).databaseUrl, { migrate: true });
  await database.close();
  print(`The database at ${database.location} is up to date.`);
}
