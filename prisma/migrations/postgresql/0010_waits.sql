ALTER TABLE sessions ADD COLUMN tenant_id TEXT;
ALTER TABLE sessions ADD COLUMN background BOOLEAN NOT NULL DEFAULT FALSE;

ALTER TABLE approvals ADD COLUMN kind TEXT NOT NULL DEFAULT 'approval';
ALTER TABLE approvals ADD COLUMN user_id TEXT;
ALTER TABLE approvals ADD COLUMN tenant_id TEXT;
ALTER TABLE approvals ADD COLUMN settler TEXT NOT NULL DEFAULT 'user';
ALTER TABLE approvals ADD COLUMN detached BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE approvals ADD COLUMN settled_by TEXT;
ALTER TABLE approvals ADD COLUMN settled_at TIMESTAMP(3);
ALTER TABLE approvals ADD COLUMN answer_schema TEXT;
ALTER TABLE approvals ADD COLUMN answer TEXT;

UPDATE approvals SET user_id = (SELECT user_id FROM sessions WHERE id = approvals.session_id);
UPDATE approvals SET status = 'expired'
WHERE status = 'denied' AND expires_at IS NOT NULL AND reason = 'Nobody decided in time.';

CREATE INDEX approvals_session ON approvals (session_id);
CREATE INDEX approvals_time ON approvals (kind, created_at, id);
CREATE INDEX approvals_status ON approvals (kind, status, created_at, id);
CREATE INDEX approvals_user ON approvals (user_id, created_at, id);
CREATE INDEX approvals_tenant ON approvals (tenant_id, status, created_at, id);
