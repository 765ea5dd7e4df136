ALTER TABLE sessions ADD COLUMN title TEXT;
ALTER TABLE sessions ADD COLUMN title_owed BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE sessions ADD COLUMN metadata TEXT;
ALTER TABLE sessions ADD COLUMN status TEXT NOT NULL DEFAULT 'idle';

UPDATE sessions SET status = 'waiting' WHERE json_extract(loop, '$.status') = 'waiting';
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
) WITHOUT ROWID;
CREATE INDEX everloop_session_labels_label ON everloop_session_labels (label, session_id);

CREATE TABLE everloop_session_texts (
  session_id TEXT NOT NULL,
  text TEXT NOT NULL,
  -- Ties the row to its place in the index. A row id that is not declared may change in a VACUUM.
  number INTEGER PRIMARY KEY
);
CREATE UNIQUE INDEX everloop_session_texts_session ON everloop_session_texts (session_id);
CREATE VIRTUAL TABLE everloop_session_trigrams USING fts5 (
  text, content = 'everloop_session_texts', content_rowid = 'number', columnsize = 0, tokenize = 'trigram case_sensitive 1'
);
INSERT INTO everloop_session_texts (session_id, text) SELECT id, lower(id) FROM sessions WHERE parent_id IS NULL;
INSERT INTO everloop_session_trigrams (everloop_session_trigrams) VALUES ('rebuild');
-- Without this, an erased title stays in the index until some later merge.
INSERT INTO everloop_session_trigrams (everloop_session_trigrams, rank) VALUES ('secure-delete', 1);
CREATE TRIGGER session_text_added AFTER INSERT ON everloop_session_texts BEGIN
  INSERT INTO everloop_session_trigrams (rowid, text) VALUES (new.number, new.text);
END;
CREATE TRIGGER session_text_removed AFTER DELETE ON everloop_session_texts BEGIN
  INSERT INTO everloop_session_trigrams (everloop_session_trigrams, rowid, text) VALUES ('delete', old.number, old.text);
END;
