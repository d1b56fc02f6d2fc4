-- A projection, for lists. The gate reads each link of a chain from its entries.
create table countersign.delegations (
  id text collate "C" primary key,
  organization_id text not null,
  root_principal_type countersign.principal_type not null,
  root_principal_id text not null,
  parent_principal_type countersign.principal_type not null,
  parent_principal_id text not null,
  child_principal_type countersign.principal_type not null,
  child_principal_id text not null,
  ancestor_ids text[] collate "C" not null,
  source text not null,
  scopes text[] not null,
  budget integer,
  used integer not null,
  granted_action_id uuid not null,
  granted_at timestamptz not null,
  expires_at timestamptz not null,
  revoked_at timestamptz
);

create index delegations_organization on countersign.delegations (organization_id, granted_at, id);
create index delegations_root on countersign.delegations (organization_id, root_principal_id, granted_at, id);
create index delegations_parent on countersign.delegations (organization_id, parent_principal_id, granted_at, id);
create index delegations_child on countersign.delegations (organization_id, child_principal_id, granted_at, id);
