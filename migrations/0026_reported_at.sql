-- migrate: compatible with 16
-- For pages and charts by the time that an entry reports. It is partial, so the gate's entries, which report none, pay
-- nothing for it.
create index concurrently if not exists entries_reported on countersign.entries
  (organization_id, reported_at, id) include (status) where reported_at is not null;

-- migrate: step
-- Gives its argument, at a cost that makes the planner use it once, to enter an index, and not to test row after row.
-- See libs/ledger/src/Pages.ts.
create function countersign.index_key(key text) returns text
language plpgsql immutable parallel safe cost 1000 as $$
begin
  return key;
end
$$;
