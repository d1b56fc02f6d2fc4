-- migrate: compatible with 16
-- The key under which commands' fingerprints are made. It is in no entry, and so in no export or bundle. Without a row,
-- fingerprints are plain hashes.
create table countersign.fingerprint_key (
  only_row boolean primary key default true check (only_row),
  -- For a ledger that had plain fingerprints: when the keyed ones begin.
  plain_until timestamptz,
  -- As in `payloads`. Null until a process first needs the key, since a migration may have no master key to wrap it.
  master_key_id text,
  data_key bytea
);

-- migrate: step
-- A process that starts learns from this which master keys are in use, with one step for each.
create index concurrently if not exists payloads_master_key on countersign.payloads (master_key_id)
  where master_key_id is not null;
