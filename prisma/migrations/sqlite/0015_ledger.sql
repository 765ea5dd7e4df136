CREATE TABLE everloop_ledger (
  at DATETIME NOT NULL,
  id TEXT NOT NULL,
  tenant_id TEXT,
  user_id TEXT,
  user_digest TEXT,
  assistant TEXT NOT NULL,
  model TEXT NOT NULL,
  purpose TEXT NOT NULL,
  prompt_tokens REAL NOT NULL,
  completion_tokens REAL NOT NULL,
  total_tokens REAL NOT NULL,
  cached_tokens REAL NOT NULL,
  cache_write_tokens REAL NOT NULL,
  reasoning_tokens REAL NOT NULL,
  cost REAL NOT NULL,
  PRIMARY KEY (at, id)
) WITHOUT ROWID;
CREATE INDEX everloop_ledger_user ON everloop_ledger (user_digest, at, total_tokens, cost);
CREATE INDEX everloop_ledger_tenant ON everloop_ledger (tenant_id, at, total_tokens, cost) WHERE tenant_id IS NOT NULL;

CREATE TABLE everloop_reservations (
  session_id TEXT NOT NULL,
  lane TEXT NOT NULL,
  holder TEXT NOT NULL,
  tenant_id TEXT,
  user_digest TEXT NOT NULL,
  total_tokens REAL NOT NULL,
  cost REAL NOT NULL,
  held_until DATETIME NOT NULL,
  PRIMARY KEY (session_id, lane)
) WITHOUT ROWID;
CREATE INDEX everloop_reservations_user ON everloop_reservations (user_digest);
CREATE INDEX everloop_reservations_tenant ON everloop_reservations (tenant_id);
