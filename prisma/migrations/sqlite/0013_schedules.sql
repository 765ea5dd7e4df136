CREATE TABLE schedules (
  id TEXT NOT NULL PRIMARY KEY,
  revision TEXT NOT NULL,
  task_queue TEXT NOT NULL,
  cron TEXT NOT NULL,
  time_zone TEXT NOT NULL,
  assistant TEXT NOT NULL,
  session_id TEXT,
  turn_id TEXT,
  user_id TEXT,
  tenant_id TEXT,
  next_at DATETIME,
  last_run TEXT,
  last_skip TEXT,
  created_at DATETIME NOT NULL,
  options TEXT NOT NULL,
  text TEXT NOT NULL
);
CREATE INDEX schedules_next ON schedules (next_at);
CREATE INDEX schedules_session ON schedules (session_id);
CREATE INDEX schedules_user ON schedules (user_id, id);

CREATE TABLE stale_schedules (
  task_queue TEXT NOT NULL,
  id TEXT NOT NULL,
  revision TEXT NOT NULL,
  due_at DATETIME NOT NULL,
  PRIMARY KEY (task_queue, id)
);
CREATE INDEX stale_schedules_due ON stale_schedules (due_at);
