-- Only a key declared INTEGER becomes the 64-bit row id, by which SQLite orders a table on disk.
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
  key INTEGER NOT NULL,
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
  key INTEGER NOT NULL,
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
  key INTEGER NOT NULL,
  model TEXT NOT NULL,
  dimensions INTEGER NOT NULL,
  signature BLOB NOT NULL,
  PRIMARY KEY (key)
);

CREATE TABLE memory_vectors (
  key INTEGER NOT NULL,
  vector BLOB NOT NULL,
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

CREATE VIRTUAL TABLE memory_terms USING fts5 (terms, content = '', columnsize = 0, tokenize = 'ascii');
-- Without this, a deleted entry's terms stay in the index until some later merge.
INSERT INTO memory_terms (memory_terms, rank) VALUES ('secure-delete', 1);
CREATE VIRTUAL TABLE memory_terms_instances USING fts5vocab (memory_terms, instance);
