ALTER TABLE sessions ADD COLUMN sweep_at TIMESTAMP(3);
ALTER TABLE sessions ADD COLUMN closed BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE sessions ADD COLUMN id_chosen_by_user BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE turns ADD COLUMN cancel_requested BOOLEAN NOT NULL DEFAULT FALSE;

UPDATE sessions SET sweep_at = '1970-01-01'
WHERE wake_at IS NOT NULL
  OR id IN (SELECT session_id FROM turns WHERE status IN ('queued', 'running'))
  OR id IN (SELECT session_id FROM owed_memories);
CREATE INDEX sessions_sweep ON sessions (sweep_at) WHERE sweep_at IS NOT NULL;

CREATE TABLE everloop_deployment (
  id TEXT NOT NULL,
  sweeper TEXT,
  sweeper_until TIMESTAMP(3) NOT NULL,
  PRIMARY KEY (id)
);
INSERT INTO everloop_deployment (id, sweeper_until) VALUES (left(md5(random()::text || clock_timestamp()::text), 16), '1970-01-01');

CREATE TABLE everloop_renames (
  former_name TEXT NOT NULL,
  name TEXT NOT NULL,
  PRIMARY KEY (former_name)
);
