-- A projection, for lists and look-ups. Every decision folds the approval's own entries, so a row that is changed by
-- hand authorizes nothing.
create table countersign.approvals (
  id text collate "C" primary key,
  organization_id text not null,
  status text not null,
  deployment text not null,
  action_name text not null,
  action_version text not null,
  capability_id text not null,
  capability_version text not null,
  tool_name text not null,
  target_type text not null,
  target_id text not null,
  risk countersign.risk not null,
  fingerprint text not null,
  policy jsonb not null,
  requested_by_principal_type countersign.principal_type not null,
  requested_by_principal_id text not null,
  delegation_id text,
  delegators jsonb not null,
  requested_action_id uuid not null,
  assignee text,
  reason_code text,
  command jsonb not null,
  target_state jsonb,
  requested_at timestamptz not null,
  expires_at timestamptz not null,
  votes jsonb not null,
  decided_by_principal_id text,
  decided_at timestamptz,
  comment text,
  reopened boolean not null,
  used_at timestamptz,
  used_by_action_id uuid,
  command_key text collate "C" not null,
  generation integer not null
);

create index approvals_command on countersign.approvals (command_key, generation);
create index approvals_organization on countersign.approvals (organization_id, requested_at, id);
create index approvals_status on countersign.approvals (organization_id, status, requested_at, id);
create index approvals_target on countersign.approvals (organization_id, target_id, requested_at, id);
