CREATE TABLE everloop_blobs (
  digest TEXT NOT NULL,
  size INTEGER NOT NULL,
  PRIMARY KEY (digest)
);

CREATE TABLE everloop_blob_chunks (
  digest TEXT NOT NULL,
  number INTEGER NOT NULL,
  data BYTEA NOT NULL,
  PRIMARY KEY (digest, number)
);

CREATE TABLE everloop_blob_holds (
  session_id TEXT NOT NULL,
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  digest TEXT NOT NULL,
  PRIMARY KEY (session_id, kind, name, digest)
);
CREATE INDEX everloop_blob_holds_digest ON everloop_blob_holds (digest, session_id);

ALTER TABLE messages ADD COLUMN blob_bytes INTEGER NOT NULL DEFAULT 0;

CREATE TABLE everloop_rejected_attachments (
  session_id TEXT NOT NULL,
  model TEXT NOT NULL,
  digest TEXT NOT NULL,
  step_key TEXT NOT NULL,
  PRIMARY KEY (session_id, model, digest)
);

CREATE TABLE everloop_drafts (
  id TEXT NOT NULL,
  updated_at TIMESTAMP(3) NOT NULL,
  PRIMARY KEY (id)
);

-- Outside the Prisma schema: a page of the most recent sessions reads no others.
CREATE INDEX sessions_recent ON sessions (updated_at DESC, id) WHERE parent_id IS NULL;
