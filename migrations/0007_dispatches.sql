-- A projection: the outside effects that have a preflight entry and no outcome yet. A row lives only as long as its
-- command runs, unless the outcome is unknown, so the table stays small and needs no other index.
create table countersign.dispatches (
  id text collate "C" primary key,
  entry_id uuid not null,
  deadline_millis bigint not null,
  marked boolean not null
);
