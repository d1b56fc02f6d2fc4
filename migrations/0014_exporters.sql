-- What workers and operators share about each exporter. Its place is the checkpoint of the same name. The lease is a
-- row and not a lock, so that it holds through a transaction pooler.
create table countersign.exporters (
  name text primary key,
  filter jsonb not null,
  paused boolean not null default false,
  lease uuid,
  lease_until timestamptz,
  -- A reset starts a new run, which fences off whoever is still delivering the old one.
  run uuid not null default gen_random_uuid(),
  must_clear boolean not null default false,
  -- Single entries that an operator has told it to leave out.
  skipped uuid[] not null default '{}',
  failures integer not null default 0,
  last_error text,
  failed_at timestamptz,
  next_attempt_at timestamptz,
  -- The wait is the receiver's Retry-After, and not just our own backoff.
  asked_to_wait boolean not null default false
);
