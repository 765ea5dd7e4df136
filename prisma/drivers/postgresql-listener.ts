// The connection on which a process hears of changes, and holds its workers' locks.
import pg from "pg";
import type { Change } from "./driver.js";

export const PRESENCE_KEY = "hashtextextended('everloop worker ' || $1::text, 0)";

export function payloadOf({ sessionId, cursor, midTurnFrom }: Change): string {
  return `${midTurnFrom ?? ""}-${cursor} ${sessionId}`;
}

export class Listener {
  private connection: pg.Client | undefined;
  private connected: Promise<unknown> = Promise.resolve();
  private onChange: ((change: Change) => void) | undefined;
  /** What the present connection has been asked for. */
  private readonly asked = new Set<string>();
  /** `heard` once it has listened through the whole time between two looks. */
  private hearing: "deaf" | "begun" | "heard" = "deaf";

  constructor(
    private readonly config: pg.ClientConfig,
    private readonly channel: string,
  ) {}

  /** Starts to listen, or makes sure that it still does. Says whether it has heard everything since the last call. */
  listen(onChange: (change: Change) => void): boolean {
    this.onChange = onChange;
    this.ask("listen", `LISTEN "${this.channel}"`)?.then(
      () => {
        this.hearing = "begun";
      },
      () => {},
    );
    const hasHeardAll = this.hearing === "heard";
    if (this.hearing === "begun") this.hearing = "heard";
    return hasHeardAll;
  }

  /** The server lets go of the lock when the connection ends. It is shared, since the server may still have a lost one. */
  async hold(workerId: string): Promise<void> {
    await this.ask(`hold ${workerId}`, `SELECT pg_advisory_lock_shared(${PRESENCE_KEY})`, [workerId]);
  }

  async close(): Promise<void> {
    await this.connection?.end();
  }

  private ask(what: string, sql: string, values?: string[]): Promise<unknown> | undefined {
    if (this.asked.has(what)) return undefined;
    const connection = this.connection ?? this.connect();
    this.asked.add(what);
    const answer = this.connected.then(() => connection.query(sql, values));
    answer.catch(() => this.drop(connection));
    return answer;
  }

  private connect(): pg.Client {
    const connection = new pg.Client(this.config);
    connection.on("error", () => this.drop(connection));
    connection.on("notification", ({ payload = "" }) => {
      const [, from, cursor = 0, sessionId = payload] = /^(\d*)-(\d+) (.+)$/s.exec(payload) ?? [];
      // A process of 0.1.0 sends the id alone.
      this.onChange?.({ sessionId, cursor: Number(cursor), midTurnFrom: from ? Number(from) : undefined });
    });
    this.connection = connection;
    this.connected = connection.connect();
    return connection;
  }

  private drop(connection: pg.Client): void {
    connection.end().catch(() => {});
    if (this.connection !== connection) return;
    this.connection = undefined;
    this.hearing = "deaf";
    this.asked.clear();
  }
}
