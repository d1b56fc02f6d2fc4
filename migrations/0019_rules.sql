-- migrate: compatible with 16
-- Why a request was held, and where its command's summary is kept.
alter table countersign.approvals add column rules jsonb, add column summary jsonb;

-- A projection, for lists: one row for each rule with a limit and each value that it counts by. The gate reads what
-- has been used from the entries.
create table countersign.limits (
  id text collate "C" primary key,
  organization_id text not null,
  rule text not null,
  per text,
  used numeric not null,
  returned numeric not null
);
create index limits_rule on countersign.limits (organization_id, rule, id);
