-- Command inputs, results and error texts. Entries can never be erased, so they hold only a reference and a hash.
-- The salt is kept here, so that the hash says nothing about contents that are gone.
create table countersign.payloads (
  id uuid primary key,
  organization_id text not null,
  salt bytea not null,
  contents bytea not null
);
