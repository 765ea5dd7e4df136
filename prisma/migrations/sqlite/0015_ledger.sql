CREATE TABLE ledger (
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
CREATE INDEX ledger_user ON ledger (user_digest, at, total_tokens, cost);
CREATE INDEX ledger_tenant ON ledger (tenant_id, at, total_tokens, cost) WHERE tenant_id IS NOT NULL;

CREATE TABLE reservations (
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
CREATE INDEX reservations_user ON reservations (user_digest);
CREATE INDEX reservations_tenant ON reservations (tenant_id);
