ALTER TABLE sessions ADD COLUMN title TEXT;
ALTER TABLE sessions ADD COLUMN title_owed BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE sessions ADD COLUMN metadata TEXT;
ALTER TABLE sessions ADD COLUMN status TEXT NOT NULL DEFAULT 'idle';

-- Without the escapes that PostgreSQL's JSON may reject.
UPDATE sessions SET status = 'waiting' WHERE replace(loop, '\u', '\n')::json ->> 'status' = 'waiting';
UPDATE sessions SET status = CASE
    WHEN id IN (SELECT root_id FROM approvals WHERE status = 'pending' AND NOT detached) THEN 'waiting' ELSE 'running' END
WHERE id IN (SELECT session_id FROM turns WHERE status = 'running');

-- While it held the sessions without a parent too, SQLite chose it for listing them.
DROP INDEX sessions_parent;
CREATE INDEX sessions_parent ON sessions (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX sessions_user_recent ON sessions (user_id, updated_at DESC, id);
CREATE INDEX sessions_tenant ON sessions (tenant_id, id) WHERE tenant_id IS NOT NULL;
CREATE INDEX sessions_tenant_recent ON sessions (tenant_id, updated_at DESC, id) WHERE tenant_id IS NOT NULL;
CREATE INDEX sessions_status ON sessions (status, id) WHERE status <> 'idle';
CREATE INDEX sessions_status_recent ON sessions (status, updated_at DESC, id) WHERE status <> 'idle';
CREATE INDEX sessions_tenant_status ON sessions (tenant_id, status, updated_at DESC, id)
WHERE tenant_id IS NOT NULL AND status <> 'idle';

CREATE TABLE everloop_session_labels (
  session_id TEXT NOT NULL,
  label TEXT NOT NULL,
  PRIMARY KEY (session_id, label)
);
CREATE INDEX everloop_session_labels_label ON everloop_session_labels (label, session_id);

-- Not pg_trgm, which needs the right to create an extension.
CREATE FUNCTION trigrams_of(text TEXT) RETURNS TEXT[] LANGUAGE SQL IMMUTABLE PARALLEL SAFE COST 1000
  AS 'SELECT ARRAY(SELECT substr($1, place, 3) FROM generate_series(1, length($1) - 2) AS place)';
CREATE TABLE everloop_session_texts (
  session_id TEXT NOT NULL,
  text TEXT NOT NULL
);
INSERT INTO everloop_session_texts (session_id, text) SELECT id, lower(id) FROM sessions WHERE parent_id IS NULL;
CREATE UNIQUE INDEX everloop_session_texts_session ON everloop_session_texts (session_id);
CREATE INDEX everloop_session_trigrams ON everloop_session_texts USING GIN (trigrams_of(text)) WITH (gin_pending_list_limit = 256);
