ALTER TABLE steps ADD COLUMN checkpoint TEXT;
