-- Terms are stemmed in more languages, and their tokens can be matched by prefix. SQL cannot make the new ones, so
-- the index is emptied here, and each user's part is rebuilt from their entries at their next search.
ALTER TABLE memory_owners ADD COLUMN unindexed_below INTEGER NOT NULL DEFAULT 0;
UPDATE memory_owners SET unindexed_below = next_sequence;
TRUNCATE memory_terms;
