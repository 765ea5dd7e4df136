// Statements go to PostgreSQL without waiting for those before them, so only an answer that is needed costs a round trip.
import type pg from "pg";
import type { Statements } from "./postgresql-statements.js";
import type { DirectRoute, Fields } from "./statements.js";

/** Bounds the memory that a long run of writes takes. */
const UNANSWERED_WRITES = 32;
/** A slow statement holds up those behind it, and other connections may be free. */
const READS_TOGETHER = 50;
const RETURNS_NOTHING = /^\s*(INSERT|UPDATE|DELETE|SELECT pg_notify)\b/;

/** A connection that is borrowed from the pool. What is sent in one tick leaves in one packet. */
class Pipeline {
  private isCorked = false;

  constructor(
    private readonly client: pg.PoolClient,
    private readonly statements: Statements,
  ) {}

  send(query: string | pg.QueryConfig): Promise<pg.QueryResult> {
    if (!this.isCorked) {
      const { stream } = this.client.connection;
      this.isCorked = true;
      stream.cork();
      process.nextTick(() => {
        this.isCorked = false;
        stream.uncork();
      });
    }
    const answer = this.client.query(query);
    answer.catch((error) => this.statements.noteFailure(error));
    return answer;
  }

  release(isBroken: boolean): void {
    this.client.release(isBroken);
  }
}

export class Transaction implements DirectRoute {
  private unanswered = 0;
  private isOver = false;
  /** Of one of Everloop's own statements, which nobody may be waiting for. The database refuses all later ones without saying why. */
  private failure: unknown;

  private constructor(
    private readonly pipeline: Pipeline,
    private readonly statements: Statements,
  ) {}

  static async run<T>({ pool, statements, begin }: Source, work: (tx: Transaction) => Promise<T>): Promise<T> {
    const pipeline = new Pipeline(await pool.connect(), statements);
    const tx = new Transaction(pipeline, statements);
    let isClean = true;
    try {
      tx.sendAhead(begin);
      const result = await work(tx);
      const committed = tx.send("COMMIT");
      tx.isOver = true;
      if ((await committed).command !== "COMMIT") throw new Error("A statement failed, so nothing was committed.");
      return result;
    } catch (error) {
      tx.isOver = true;
      isClean = await pipeline.send("ROLLBACK").then(Boolean, () => false);
      throw tx.failure ?? error;
    } finally {
      pipeline.release(!isClean);
    }
  }

  /** A tool's statement is not `isOwn`: it may go back to a savepoint after a failure. */
  async send(query: string | pg.QueryConfig, isOwn = false): Promise<pg.QueryResult> {
    // By now the connection is another transaction's.
    if (this.isOver) throw new Error("The transaction has ended. Await each statement before its callback returns.");
    const answer = await this.pipeline.send(query).catch((error) => {
      if (isOwn) this.failure ??= error;
      throw this.failure ?? error;
    });
    if (this.failure) throw this.failure;
    return answer;
  }

  async query(sql: string, values: unknown[]): Promise<Fields[]> {
    const query = this.statements.configOf(sql, values);
    const isAwaited = !RETURNS_NOTHING.test(sql) || sql.includes("RETURNING");
    if (isAwaited || this.isOver || this.unanswered >= UNANSWERED_WRITES) return (await this.send(query, true)).rows;
    this.sendAhead(query);
    return [];
  }

  async execute(sql: string, values: unknown[]): Promise<number> {
    return (await this.send(this.statements.configOf(sql, values), true)).rowCount ?? 0;
  }

  private sendAhead(query: string | pg.QueryConfig): void {
    this.unanswered++;
    this.pipeline.send(query).then(
      () => this.unanswered--,
      (error) => {
        this.failure ??= error;
      },
    );
  }
}

export interface Source {
  pool: pg.Pool;
  statements: Statements;
  /** The SQL that opens a transaction. */
  begin: string;
}

/** The statements outside transactions. Those that are asked for in one tick share a connection and a round trip. */
export class SharedReads {
  private batch: { answers: Promise<unknown>[]; pipeline: Promise<Pipeline> } | undefined;

  constructor(private readonly source: Source) {}

  send(query: pg.QueryConfig): Promise<pg.QueryResult> {
    if (!this.batch || this.batch.answers.length >= READS_TOGETHER) this.batch = this.open();
    const answer = this.batch.pipeline.then((pipeline) => pipeline.send(query));
    this.batch.answers.push(answer);
    return answer;
  }

  private open(): NonNullable<SharedReads["batch"]> {
    const { pool, statements } = this.source;
    const pipeline = pool.connect().then((client) => new Pipeline(client, statements));
    const batch = { answers: [] as Promise<unknown>[], pipeline };
    process.nextTick(async () => {
      if (this.batch === batch) this.batch = undefined;
      const outcomes = await Promise.allSettled(batch.answers);
      const isBroken = outcomes.some(({ status }) => status === "rejected");
      // If there was no connection, each statement has rejected with the reason.
      await pipeline.then(
        (borrowed) => borrowed.release(isBroken),
        () => {},
      );
    });
    return batch;
  }
}
