ALTER TABLE sessions ADD COLUMN family_id TEXT;
ALTER TABLE sessions ADD COLUMN standing TEXT;
CREATE INDEX sessions_family ON sessions (family_id) WHERE family_id IS NOT NULL;

ALTER TABLE turns ADD COLUMN taken_back INTEGER;
ALTER TABLE turns ADD COLUMN replaced_by TEXT;
ALTER TABLE turns ADD COLUMN origin_turn_id TEXT;
ALTER TABLE turns ADD COLUMN copied_from TEXT;
ALTER TABLE turns ADD COLUMN feedback TEXT;
UPDATE turns SET origin_turn_id = (
  SELECT e.turn_id FROM events e
  WHERE e.session_id = turns.session_id AND CASE WHEN e.type = 'reminder.scheduled' THEN e.data::json ->> 'messageId' END = turns.id
  LIMIT 1
) WHERE status = 'scheduled';

ALTER TABLE steps ADD COLUMN effect TEXT;
ALTER TABLE steps ADD COLUMN request TEXT;

CREATE TABLE everloop_changes (
  session_id TEXT NOT NULL,
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  number INTEGER NOT NULL,
  turn_id TEXT,
  position INTEGER NOT NULL,
  earlier TEXT,
  PRIMARY KEY (session_id, kind, name, number)
);

CREATE TABLE everloop_former_messages (
  session_id TEXT NOT NULL,
  position INTEGER NOT NULL,
  taken_back INTEGER NOT NULL,
  turn_id TEXT,
  role TEXT NOT NULL,
  source TEXT NOT NULL,
  withheld TEXT,
  tool_call_id TEXT,
  name TEXT,
  created_at TIMESTAMP(3) NOT NULL,
  blob_bytes INTEGER NOT NULL,
  tool_calls TEXT,
  replay TEXT,
  content TEXT NOT NULL,
  PRIMARY KEY (session_id, position, taken_back)
);

ALTER TABLE memory_versions ADD COLUMN retired_source TEXT;
ALTER TABLE memory_versions ADD COLUMN retired_turn_id TEXT;
CREATE INDEX memory_versions_retired ON memory_versions (retired_source) WHERE retired_source IS NOT NULL;
-- A fact was retired at the time of the turn that did it.
UPDATE memory_versions SET (retired_source, retired_turn_id) = (
  SELECT m.source, m.turn_id FROM memories m
  WHERE m.owner = memory_versions.owner AND m.kind = 'turn' AND m.at = memory_versions.ended_at LIMIT 1
) WHERE status = 'retired';

ALTER TABLE memories ADD COLUMN holds_forgotten BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE memories SET holds_forgotten = TRUE WHERE outdated AND NOT EXISTS (
  SELECT 1 FROM memory_versions v WHERE v.source = memories.source AND v.turn_id = memories.turn_id
);
