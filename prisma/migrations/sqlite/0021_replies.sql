ALTER TABLE turns ADD COLUMN reply_position INTEGER;
