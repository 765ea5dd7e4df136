CREATE TABLE everloop_leases (
  worker_id TEXT NOT NULL PRIMARY KEY,
  activities TEXT NOT NULL,
  renewed_at TIMESTAMP(3) NOT NULL
);
