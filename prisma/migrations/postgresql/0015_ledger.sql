CREATE TABLE everloop_ledger (
  at TIMESTAMP(3) NOT NULL,
  id TEXT NOT NULL,
  tenant_id TEXT,
  user_id TEXT,
  user_digest TEXT,
  assistant TEXT NOT NULL,
  model TEXT NOT NULL,
  purpose TEXT NOT NULL,
  prompt_tokens DOUBLE PRECISION NOT NULL,
  completion_tokens DOUBLE PRECISION NOT NULL,
  total_tokens DOUBLE PRECISION NOT NULL,
  cached_tokens DOUBLE PRECISION NOT NULL,
  cache_write_tokens DOUBLE PRECISION NOT NULL,
  reasoning_tokens DOUBLE PRECISION NOT NULL,
  cost DOUBLE PRECISION NOT NULL,
  PRIMARY KEY (at, id)
);
CREATE INDEX everloop_ledger_user ON everloop_ledger (user_digest, at, total_tokens, cost);
CREATE INDEX everloop_ledger_tenant ON everloop_ledger (tenant_id, at, total_tokens, cost) WHERE tenant_id IS NOT NULL;

CREATE TABLE everloop_reservations (
  session_id TEXT NOT NULL,
  lane TEXT NOT NULL,
  holder TEXT NOT NULL,
  tenant_id TEXT,
  user_digest TEXT NOT NULL,
  total_tokens DOUBLE PRECISION NOT NULL,
  cost DOUBLE PRECISION NOT NULL,
  held_until TIMESTAMP(3) NOT NULL,
  PRIMARY KEY (session_id, lane)
);
CREATE INDEX everloop_reservations_user ON everloop_reservations (user_digest);
CREATE INDEX everloop_reservations_tenant ON everloop_reservations (tenant_id);
