CREATE TABLE everloop_file_versions (
  session_id TEXT NOT NULL,
  path TEXT NOT NULL,
  version INTEGER NOT NULL,
  turn_id TEXT,
  digest TEXT,
  size INTEGER NOT NULL,
  media_type TEXT NOT NULL,
  created_at TIMESTAMP(3) NOT NULL,
  PRIMARY KEY (session_id, path, version)
);
