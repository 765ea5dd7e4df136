ALTER TABLE sessions ADD COLUMN ttl_ms REAL;
ALTER TABLE sessions ADD COLUMN expires_at DATETIME;
ALTER TABLE sessions ADD COLUMN awake_since DATETIME;
ALTER TABLE sessions ADD COLUMN events_since DATETIME;
ALTER TABLE sessions ADD COLUMN pruned_up_to INTEGER NOT NULL DEFAULT 0;

UPDATE sessions SET events_since = created_at, awake_since = CASE WHEN parent_id IS NULL THEN updated_at END;

CREATE INDEX sessions_expiry ON sessions (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX sessions_awake ON sessions (awake_since) WHERE awake_since IS NOT NULL;
CREATE INDEX sessions_events ON sessions (events_since) WHERE events_since IS NOT NULL;
