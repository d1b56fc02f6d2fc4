-- migrate: compatible with 16
-- The worker's list of payloads that an erasure has had to leave until their policy's `keepAtLeast` has passed.
create table countersign.deferred_erasures (
  payload_id uuid not null,
  subject text not null,
  organization_id text not null,
  -- The entry that asked for the erasure.
  request_id uuid not null,
  -- The payload's own, so that what is due can be found without reading the rest.
  retention_policy text not null,
  created_at timestamptz not null,
  primary key (organization_id, subject, payload_id)
);
create index deferred_erasures_due on countersign.deferred_erasures (retention_policy, created_at, payload_id);
