import Sqlite from "better-sqlite3";

/**
 * A lock between processes that the operating system releases when its holder dies, so it is never stale.
 * Node has no `flock`; an empty SQLite database provides one on every platform.
 */
export class FileLock {
  private readonly db: Sqlite.Database;

  constructor(path: string) {
    this.db = new Sqlite(path, { timeout: 0 });
  }

  /** Fails while anyone else holds the lock, in either way. */
  tryExclusive(): boolean {
    return this.attempt("BEGIN EXCLUSIVE");
  }

  /** Fails while someone holds the lock exclusively. */
  tryShared(): boolean {
    return this.attempt("BEGIN; SELECT 1 FROM sqlite_master");
  }

  release(): void {
    if (this.db.inTransaction) this.db.exec("ROLLBACK");
  }

  close(): void {
    this.db.close();
  }

  private attempt(sql: string): boolean {
    if (this.db.inTransaction) return false;
    try {
      // No journal file, so that the lock still works after its folder was deleted.
      this.db.pragma("journal_mode = MEMORY");
      this.db.exec(sql);
      return true;
    } catch (error) {
      this.release();
      if (error instanceof Sqlite.SqliteError && error.code === "SQLITE_BUSY") return false;
      throw error;
    }
  }
}
