export const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

export interface LogEntry {
  /** ISO 8601. */
  time: string;
  level: Exclude<LogLevel, "silent">;
  /** What happened, such as `turn.failed`. */
  event: string;
  sessionId?: string;
  turnId?: string;
  [field: string]: unknown;
}

export interface LogSettings {
  logLevel: LogLevel;
  logFormat: "text" | "json";
  onLog?: ((entry: LogEntry) => void) | undefined;
}

/** JSON leaves some control characters as they are, and a terminal would obey them. */
function toJson(value: unknown): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(/[\p{Cc}\u2028\u2029]/gu, escaped);
}

function toText({ time, level, event, ...fields }: LogEntry): string {
  const pairs = Object.entries(fields).map(
    ([name, value]) => `${name}=${typeof value === "string" && /^[\w./@:-]+$/.test(value) ? value : toJson(value)}`,
  );
  return [time, level.toUpperCase(), event, ...pairs].join(" ");
}

/** One line for each entry, on standard error. */
export class Log {
  constructor(private readonly settings: LogSettings) {}

  shows(level: LogEntry["level"]): boolean {
    return LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(this.settings.logLevel);
  }

  write(level: LogEntry["level"], event: string, fields: Record<string, unknown> = {}): void {
    if (!this.shows(level)) return;
    const given = Object.entries(fields).filter(([, value]) => value !== undefined);
    const entry = { time: new Date().toISOString(), level, event, ...Object.fromEntries(given) };
    const { onLog, logFormat } = this.settings;
    try {
      if (onLog) onLog(entry);
      else process.stderr.write(`${logFormat === "json" ? toJson(entry) : toText(entry)}\n`);
    } catch {
      // A broken log must not fail the step that wrote to it.
    }
  }
}
