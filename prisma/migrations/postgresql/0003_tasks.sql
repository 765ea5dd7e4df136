CREATE TABLE tasks (
  user_id TEXT NOT NULL,
  id TEXT NOT NULL,
  kind TEXT NOT NULL,
  sequence INTEGER NOT NULL,
  session_id TEXT NOT NULL,
  status TEXT NOT NULL,
  project TEXT,
  title TEXT NOT NULL,
  note TEXT,
  PRIMARY KEY (user_id, id)
);
CREATE INDEX tasks_session ON tasks (session_id);
