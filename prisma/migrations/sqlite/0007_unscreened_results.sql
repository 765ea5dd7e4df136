ALTER TABLE steps ADD COLUMN unscreened TEXT;
