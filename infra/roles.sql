-- Run once by an administrator who may create roles, connected to the database that will hold the ledger.
-- Nothing after this needs a superuser. The roles have no password yet: give each one, or grant the role to a login
-- of your own. Then run `countersign migrate` as countersign_owner, which gives the other two their rights.
do $$
declare
  role_name text;
begin
  foreach role_name in array array['countersign_owner', 'countersign_app', 'countersign_reader'] loop
    -- Roles belong to the whole server, so another database's ledger may have made them.
    if not exists (select from pg_roles where rolname = role_name) then
      execute format('create role %I login', role_name);
    end if;
    execute format('grant connect on database %I to %I', current_database(), role_name);
  end loop;

  -- For the schemas countersign and countersign_jobs.
  execute format('grant create on database %I to countersign_owner', current_database());
end
$$;
