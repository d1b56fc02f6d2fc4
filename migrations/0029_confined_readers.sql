-- migrate: compatible with 28
-- Roles that may read one organization. infra/grants.sql gives each its rights and its row security.
create table countersign.confined_readers (
  reader regrole primary key,
  organization_id text not null
);

create function countersign.check_confined_reader() returns trigger
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
  -- Its checkpoints are named NAME/..., which must not reach into the names of others.
  if not exists (select from pg_roles where oid = new.reader and rolname ~ '^[A-Za-z0-9_-]+$') then
    raise 'The role % cannot be confined: its name may hold only letters, digits, _ and -.', new.reader;
  end if;
  if exists (
    select from pg_roles as r
    where (r.oid = new.reader and r.rolbypassrls)
      or (r.rolname in ('countersign_app', 'countersign_reader') and pg_has_role(r.oid, new.reader, 'member'))
      or (
        r.rolname in ('countersign_app', 'countersign_reader', 'pg_read_all_data')
        or r.oid = (select relowner from pg_class where oid = tg_relid)
      ) and pg_has_role(new.reader, r.oid, 'member')
  ) then
    raise 'The role % cannot be confined, because it has wider rights or is part of a role that has. Create one for this alone.',
      new.reader;
  end if;
  return new;
end
$$;

create trigger check_reader before insert or update on countersign.confined_readers
  for each row execute function countersign.check_confined_reader();
