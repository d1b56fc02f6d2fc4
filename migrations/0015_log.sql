-- The Merkle log over the entries. A leaf is stored as 56 bytes: its hash, then its entry's id and time in microseconds.

-- One row. Moving `size` by compare-and-set is what lets any number of workers seal.
create table countersign.log (
  single boolean primary key default true check (single),
  origin text not null default 'countersign/' || gen_random_uuid(),
  size bigint not null default 0,
  -- The latest, as a signed note. Earlier ones are kept by whoever they were published to.
  checkpoint text,
  -- Why a worker would not make the next.
  problem text
);
insert into countersign.log default values;

-- 128 leaves to a row, which fills a page. `nodes` are the subtree hashes that the last leaf completes, from that of
-- the tile upwards. Nodes inside a tile are computed when they are needed.
create table countersign.log_tiles (
  number bigint primary key,
  last_at timestamptz not null,
  last_id uuid not null,
  nodes bytea not null,
  leaves bytea not null
);
alter table countersign.log_tiles alter nodes set storage main, alter leaves set storage main;
create index log_tiles_last on countersign.log_tiles (last_at, last_id);

create trigger append_only before update or delete or truncate on countersign.log_tiles
  for each statement execute function countersign.refuse_change();
alter table countersign.log_tiles enable always trigger append_only;

-- The leaves after the last full tile, a row for each time that some were sealed. Rewriting a part tile in their place
-- would leave half a page of dead row behind for every entry of a quiet ledger.
create table countersign.log_edge (
  start bigint primary key,
  leaves bytea not null
);
