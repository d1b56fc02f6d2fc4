-- A row for each running worker, under the id of its graphile-worker pool, which is what a job's lock names.
create table countersign.workers (
  pool_id text primary key,
  seen_at timestamptz not null,
  -- Since when it has missed no heartbeat.
  steady_since timestamptz not null,
  -- How long it may be silent before others take its jobs.
  lease interval not null
);
