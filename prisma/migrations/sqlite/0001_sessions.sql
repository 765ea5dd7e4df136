CREATE TABLE sessions (
  id TEXT NOT NULL,
  incarnation TEXT NOT NULL,
  assistant TEXT NOT NULL,
  user_id TEXT NOT NULL,
  template_params TEXT NOT NULL,
  cursor INTEGER NOT NULL,
  next_position INTEGER NOT NULL,
  edition INTEGER NOT NULL,
  summary TEXT,
  summarized_up_to INTEGER,
  usage TEXT NOT NULL,
  memory_usage TEXT NOT NULL,
  last_turn_id TEXT,
  wake_at DATETIME,
  loop TEXT,
  parent_id TEXT,
  parent_turn_id TEXT,
  depth INTEGER NOT NULL,
  created_at DATETIME NOT NULL,
  updated_at DATETIME NOT NULL,
  PRIMARY KEY (id)
);
CREATE INDEX sessions_user ON sessions (user_id, id);
CREATE INDEX sessions_parent ON sessions (parent_id);

CREATE TABLE session_env (
  session_id TEXT NOT NULL,
  key TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (session_id, key)
) WITHOUT ROWID;

CREATE TABLE turns (
  session_id TEXT NOT NULL,
  id TEXT NOT NULL,
  sequence INTEGER NOT NULL,
  kind TEXT NOT NULL,
  mode TEXT NOT NULL,
  status TEXT NOT NULL,
  digest TEXT NOT NULL,
  resent BOOLEAN NOT NULL,
  step INTEGER NOT NULL,
  first_position INTEGER,
  progress TEXT,
  joined_turn_id TEXT,
  outcome TEXT,
  structured BOOLEAN NOT NULL,
  error TEXT,
  usage TEXT NOT NULL,
  due_at DATETIME,
  created_at DATETIME NOT NULL,
  finished_at DATETIME,
  response TEXT,
  options TEXT,
  input TEXT,
  PRIMARY KEY (session_id, id)
);
CREATE INDEX turns_status ON turns (session_id, status, sequence);
CREATE INDEX turns_sequence ON turns (session_id, sequence);

CREATE TABLE messages (
  session_id TEXT NOT NULL,
  position INTEGER NOT NULL,
  turn_id TEXT,
  role TEXT NOT NULL,
  source TEXT NOT NULL,
  withheld TEXT,
  tool_call_id TEXT,
  name TEXT,
  created_at DATETIME NOT NULL,
  tool_calls TEXT,
  replay TEXT,
  content TEXT NOT NULL,
  PRIMARY KEY (session_id, position)
);

CREATE TABLE steps (
  session_id TEXT NOT NULL,
  turn_id TEXT NOT NULL,
  step INTEGER NOT NULL,
  position INTEGER NOT NULL,
  name TEXT NOT NULL,
  status TEXT NOT NULL,
  message_position INTEGER,
  call_id TEXT,
  attempts INTEGER NOT NULL,
  failures INTEGER NOT NULL,
  crashes INTEGER NOT NULL,
  holder TEXT,
  stream_from INTEGER,
  usage TEXT,
  delegate_id TEXT,
  started_at DATETIME,
  finished_at DATETIME,
  PRIMARY KEY (session_id, turn_id, step, position)
) WITHOUT ROWID;

CREATE TABLE approvals (
  id TEXT NOT NULL,
  session_id TEXT NOT NULL,
  root_id TEXT NOT NULL,
  turn_id TEXT NOT NULL,
  tool TEXT NOT NULL,
  status TEXT NOT NULL,
  reason TEXT,
  expires_at DATETIME,
  created_at DATETIME NOT NULL,
  input TEXT NOT NULL,
  PRIMARY KEY (id)
);
CREATE INDEX approvals_root ON approvals (root_id, status);

CREATE TABLE events (
  session_id TEXT NOT NULL,
  cursor INTEGER NOT NULL,
  turn_id TEXT NOT NULL,
  type TEXT NOT NULL,
  at DATETIME NOT NULL,
  data TEXT NOT NULL,
  PRIMARY KEY (session_id, cursor)
) WITHOUT ROWID;

CREATE TABLE workers (
  id TEXT NOT NULL,
  task_queue TEXT NOT NULL,
  assistants TEXT NOT NULL,
  seen_at DATETIME NOT NULL,
  PRIMARY KEY (id)
);

-- Outside the Prisma schema: lets a metrics scrape count the open turns without reading the finished ones.
CREATE INDEX turns_open ON turns (status) WHERE status IN ('queued', 'running');
