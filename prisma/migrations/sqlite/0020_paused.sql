-- The console asks every few seconds which sessions are with a person.
CREATE INDEX sessions_paused ON sessions (updated_at DESC, id) WHERE paused;
