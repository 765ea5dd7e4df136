ALTER TABLE sessions ADD COLUMN sweep_at DATETIME;
ALTER TABLE sessions ADD COLUMN closed BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE sessions ADD COLUMN id_chosen_by_user BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE turns ADD COLUMN cancel_requested BOOLEAN NOT NULL DEFAULT FALSE;

UPDATE sessions SET sweep_at = '1970-01-01T00:00:00.000+00:00'
WHERE wake_at IS NOT NULL
  OR id IN (SELECT session_id FROM turns WHERE status IN ('queued', 'running'))
  OR id IN (SELECT session_id FROM owed_memories);
CREATE INDEX sessions_sweep ON sessions (sweep_at) WHERE sweep_at IS NOT NULL;

CREATE TABLE everloop_deployment (
  id TEXT NOT NULL,
  sweeper TEXT,
  sweeper_until DATETIME NOT NULL,
  PRIMARY KEY (id)
);
INSERT INTO everloop_deployment (id, sweeper_until) VALUES (lower(hex(randomblob(8))), '1970-01-01T00:00:00.000+00:00');

CREATE TABLE everloop_renames (
  former_name TEXT NOT NULL,
  name TEXT NOT NULL,
  PRIMARY KEY (former_name)
);
