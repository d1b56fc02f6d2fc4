-- Command inputs, results, error texts and attachments. Entries can never be erased, so they hold only a reference and
-- a salted hash. Each payload is encrypted, together with its salt, under a data key of its own.
create table countersign.payloads (
  id uuid primary key,
  created_at timestamptz not null default now(),
  organization_id text not null,
  subjects text[] not null,
  -- Null once the policy has been applied.
  retention_policy text,
  -- The master key that wraps the data key, or null if none does.
  master_key_id text,
  -- Null before hydration, and after erasure.
  data_key bytea,
  -- The ciphertext is here, or else in the bucket under the name `object`.
  contents bytea,
  object text,
  -- Set while the contents are still to be fetched.
  source jsonb
);
-- Ciphertext does not compress.
alter table countersign.payloads alter contents set storage external;

-- Both leave out what has been erased.
create index payloads_subjects on countersign.payloads using gin (subjects)
  where data_key is not null or source is not null or contents is not null or object is not null;
create index payloads_retention on countersign.payloads (retention_policy, created_at, id)
  where retention_policy is not null;

-- A projection: what has happened to a payload since its entry was written. Most payloads have no row.
create table countersign.payload_states (
  id text collate "C" primary key,
  organization_id text not null,
  status text not null,
  hash text
);

-- A projection: the subjects whose payloads may not be erased.
create table countersign.legal_holds (
  id text collate "C" primary key,
  organization_id text not null,
  subject text not null,
  reason text not null,
  placed_at timestamptz not null
);
create index legal_holds_organization on countersign.legal_holds (organization_id, placed_at, id);
