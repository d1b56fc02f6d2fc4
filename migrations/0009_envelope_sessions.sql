-- A projection, for lists. The gate and the receiver read a session from its entries.
create table countersign.envelope_sessions (
  id text collate "C" primary key,
  organization_id text not null,
  worker_session text not null,
  task text not null,
  state text not null,
  block_reason text,
  -- Decimal text: a sequence is unsigned, and does not fit a bigint.
  lease_generation text not null,
  expected_issuer_session text,
  last_sequence text not null,
  last_applied_id text not null,
  scope jsonb,
  envelope jsonb,
  opened_at timestamptz not null,
  changed_at timestamptz not null
);

create index envelope_sessions_organization on countersign.envelope_sessions (organization_id, opened_at, id);
create index envelope_sessions_worker on countersign.envelope_sessions (organization_id, worker_session, opened_at, id);
create index envelope_sessions_blocked on countersign.envelope_sessions (organization_id, opened_at, id)
  where state = 'blocked';
