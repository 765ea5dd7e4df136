CREATE TABLE memory_owners (
  user_id TEXT NOT NULL,
  number INTEGER NOT NULL,
  next_sequence INTEGER NOT NULL,
  entries INTEGER NOT NULL,
  length BIGINT NOT NULL,
  PRIMARY KEY (user_id)
);
CREATE UNIQUE INDEX memory_owners_number ON memory_owners (number);

CREATE TABLE memories (
  key BIGINT NOT NULL,
  owner INTEGER NOT NULL,
  id TEXT NOT NULL,
  kind TEXT NOT NULL,
  thread BIGINT,
  position INTEGER,
  length INTEGER NOT NULL,
  asks BOOLEAN NOT NULL,
  outdated BOOLEAN NOT NULL,
  at BIGINT NOT NULL,
  source TEXT,
  turn_id TEXT,
  speaker TEXT,
  metadata TEXT,
  content TEXT NOT NULL,
  PRIMARY KEY (key)
);
CREATE UNIQUE INDEX memories_id ON memories (owner, id);
CREATE INDEX memories_kind ON memories (owner, kind, key);
CREATE INDEX memories_thread ON memories (thread, position);
CREATE INDEX memories_source ON memories (source, owner);

CREATE TABLE memory_versions (
  key BIGINT NOT NULL,
  owner INTEGER NOT NULL,
  id TEXT NOT NULL,
  status TEXT NOT NULL,
  at BIGINT NOT NULL,
  ended_at BIGINT NOT NULL,
  source TEXT,
  turn_id TEXT,
  metadata TEXT,
  content TEXT NOT NULL,
  PRIMARY KEY (key)
);
CREATE INDEX memory_versions_id ON memory_versions (owner, id);
CREATE INDEX memory_versions_source ON memory_versions (source);

CREATE TABLE memory_signatures (
  key BIGINT NOT NULL,
  model TEXT NOT NULL,
  dimensions INTEGER NOT NULL,
  signature BYTEA NOT NULL,
  bits BIT(1024) GENERATED ALWAYS AS (('x' || encode(signature, 'hex'))::BIT(1024)) STORED,
  PRIMARY KEY (key)
);

CREATE TABLE memory_vectors (
  key BIGINT NOT NULL,
  vector BYTEA NOT NULL,
  PRIMARY KEY (key)
);

CREATE TABLE owed_memories (
  session_id TEXT NOT NULL,
  turn_id TEXT NOT NULL,
  user_id TEXT NOT NULL,
  at BIGINT NOT NULL,
  searchable BOOLEAN NOT NULL,
  claims INTEGER NOT NULL,
  holder TEXT,
  held_until BIGINT NOT NULL,
  user_text TEXT NOT NULL,
  reply_text TEXT NOT NULL,
  PRIMARY KEY (session_id, turn_id)
);
CREATE INDEX owed_memories_user ON owed_memories (user_id, at);

CREATE TABLE memory_terms (
  key BIGINT NOT NULL,
  terms TSVECTOR NOT NULL,
  PRIMARY KEY (key)
);
-- Every search reads the whole pending list, so it is kept short.
CREATE INDEX memory_terms_search ON memory_terms USING GIN (terms) WITH (gin_pending_list_limit = 256);
