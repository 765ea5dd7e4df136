CREATE TABLE everloop_schedules (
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
  next_at TIMESTAMP(3),
  last_run TEXT,
  last_skip TEXT,
  created_at TIMESTAMP(3) NOT NULL,
  options TEXT NOT NULL,
  text TEXT NOT NULL
);
CREATE INDEX everloop_schedules_next ON everloop_schedules (next_at);
CREATE INDEX everloop_schedules_session ON everloop_schedules (session_id);
CREATE INDEX everloop_schedules_user ON everloop_schedules (user_id, id);

CREATE TABLE everloop_stale_schedules (
  task_queue TEXT NOT NULL,
  id TEXT NOT NULL,
  revision TEXT NOT NULL,
  due_at TIMESTAMP(3) NOT NULL,
  PRIMARY KEY (task_queue, id)
);
CREATE INDEX everloop_stale_schedules_due ON everloop_stale_schedules (due_at);
