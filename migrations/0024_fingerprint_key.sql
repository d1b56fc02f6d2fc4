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
