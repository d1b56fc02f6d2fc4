-- migrate: compatible with 16
-- The standing approval that a request's votes gave.
alter table countersign.approvals add column standing_id text;

-- A projection, for lists and look-ups. The gate reads each standing approval that it finds here from its entries, so
-- a row that is changed by hand authorizes nothing.
create table countersign.standing_approvals (
  id text collate "C" primary key,
  organization_id text not null,
  status text not null,
  approval_id text not null,
  principal_type countersign.principal_type not null,
  principal_id text not null,
  delegation_id text,
  deployment text not null,
  action_name text not null,
  action_version text not null,
  capability_id text not null,
  capability_version text not null,
  tool_name text not null,
  target_type text not null,
  target_id text not null,
  risk countersign.risk not null,
  policy jsonb not null,
  rules jsonb,
  narrowing text not null,
  target_key text collate "C" not null,
  command_key text collate "C" not null,
  granted_by jsonb not null,
  requested_action_id uuid not null,
  granted_at timestamptz not null,
  expires_at timestamptz not null,
  uses integer not null,
  used integer not null
);

create index standing_approvals_organization on countersign.standing_approvals (organization_id, granted_at, id);
create index standing_approvals_target on countersign.standing_approvals (target_key, expires_at) where status = 'active';
create index standing_approvals_active on countersign.standing_approvals (deployment, expires_at) where status = 'active';
