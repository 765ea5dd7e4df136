CREATE TABLE everloop_subscriptions (
  subscriber TEXT NOT NULL,
  type TEXT NOT NULL,
  seen_at TIMESTAMP(3) NOT NULL,
  missing_since TIMESTAMP(3),
  PRIMARY KEY (subscriber, type)
);

CREATE TABLE everloop_deliveries (
  subscriber TEXT NOT NULL,
  id TEXT NOT NULL,
  session_id TEXT NOT NULL,
  cursor INTEGER NOT NULL,
  type TEXT NOT NULL,
  user_id TEXT NOT NULL,
  assistant TEXT NOT NULL,
  stage TEXT NOT NULL,
  failures INTEGER NOT NULL,
  holder TEXT,
  due_at TIMESTAMP(3) NOT NULL,
  created_at TIMESTAMP(3) NOT NULL,
  error TEXT,
  PRIMARY KEY (subscriber, id)
);
CREATE INDEX everloop_deliveries_due ON everloop_deliveries (subscriber, stage, due_at);
CREATE INDEX everloop_deliveries_line ON everloop_deliveries (session_id, subscriber, stage, cursor);
