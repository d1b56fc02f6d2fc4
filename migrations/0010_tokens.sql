-- A projection, for lists. Authentication reads a token from its entries, so a row added by hand admits no one.
create table countersign.tokens (
  id text collate "C" primary key,
  organization_id text not null,
  name text,
  principal_type countersign.principal_type not null,
  principal_id text not null,
  actor_type text,
  scopes text[],
  delegation_id text,
  envelope_session jsonb,
  created_at timestamptz not null,
  expires_at timestamptz not null,
  revoked_at timestamptz
);

create index tokens_organization on countersign.tokens (organization_id, created_at, id);
create index tokens_principal on countersign.tokens (organization_id, principal_id, created_at, id);
