-- `countersign migrate` runs this. The owner may run it too, at any time: it takes effect all at once. Use the file of
-- the newest version that has migrated the database, since an older one takes away what that version needs.
do $$
declare
  -- Tables that are folded from entries. The application rewrites their rows, and the reader sees them.
  projections constant text[] := array[
    'approvals', 'delegations', 'dispatches', 'envelope_sessions', 'legal_holds', 'limits', 'payload_states',
    'reversals', 'selected_actions', 'standing_approvals', 'tokens'
  ];
  table_name text;
  role_name name;
  policy record;
begin
  -- This file is the whole of what the two roles hold, so whatever else they were given goes.
  revoke all on all tables in schema countersign, countersign_jobs from countersign_app, countersign_reader;
  revoke all on all sequences in schema countersign, countersign_jobs from countersign_app, countersign_reader;
  revoke all on all functions in schema countersign from countersign_app, countersign_reader;

  -- Migrations have set these, and a restore without privileges has not.
  revoke execute on function countersign.horizon, countersign.enqueue from public;
  grant select on countersign.compatibility, countersign.floor_server to public;

  -- Both roles list, tail and keep checkpoints.
  grant usage on schema countersign to countersign_app, countersign_reader;
  grant select on countersign.entries, countersign.migrations, countersign.open_writers
    to countersign_app, countersign_reader;
  grant execute on function countersign.horizon to countersign_app, countersign_reader;
  grant select, insert, update on countersign.checkpoints to countersign_app, countersign_reader;
  grant select on countersign.exporters to countersign_app, countersign_reader;

  grant select on countersign.migration_progress, countersign.confined_readers to countersign_app;
  grant select on countersign.timeline to countersign_app, countersign_reader;
  grant update (lost_entry_id) on countersign.timeline to countersign_app;

  -- Only the application runs exporters and resets them.
  grant insert, update on countersign.exporters to countersign_app;
  grant delete on countersign.checkpoints to countersign_app;

  foreach table_name in array projections loop
    execute format('grant select, insert, update, delete on countersign.%I to countersign_app', table_name);
    execute format('grant select on countersign.%I to countersign_reader', table_name);
  end loop;

  -- The application appends. USAGE lets it advance the floor, but not set it back.
  grant insert on countersign.entries to countersign_app;
  grant usage on sequence countersign.floor to countersign_app;
  grant select, insert, update on countersign.payloads, countersign.fingerprint_key to countersign_app;
  grant select, insert, delete on countersign.deferred_erasures to countersign_app;
  grant execute on function countersign.enqueue to countersign_app;

  grant select, insert, update, delete on countersign.workers, countersign.search_words to countersign_app;
  grant select on countersign.search_words to countersign_reader;

  grant select, insert, delete on countersign.sign_ins to countersign_app;

  grant select, insert, update, delete on countersign.slack_cards to countersign_app;
  grant select, insert, update on countersign.slack_lanes to countersign_app;

  -- Both roles verify the log. The application seals it.
  grant select on countersign.log, countersign.log_tiles, countersign.log_edge to countersign_app, countersign_reader;
  grant update (size, checkpoint, problem) on countersign.log to countersign_app;
  grant insert on countersign.log_tiles to countersign_app;
  grant insert, delete on countersign.log_edge to countersign_app;

  -- It also runs the worker. graphile-worker turns row security on and brings no policy, which hides every row.
  grant usage on schema countersign_jobs to countersign_app;
  grant select on countersign_jobs.migrations, countersign_jobs.jobs to countersign_app;
  for table_name in select tablename from pg_tables where schemaname = 'countersign_jobs' and rowsecurity loop
    execute format('grant select, insert, update, delete on countersign_jobs.%I to countersign_app', table_name);
    if not exists (
      select from pg_policies where schemaname = 'countersign_jobs' and tablename = table_name and policyname = 'worker'
    ) then
      execute format('create policy worker on countersign_jobs.%I to countersign_app using (true)', table_name);
    end if;
  end loop;

  -- A confined reader holds its rights itself: as a member of countersign_reader it could become that role. It gets
  -- only tables that have a policy for it, so a new table is closed to it.
  for role_name in
    select distinct unnest(roles) from pg_policies where schemaname = 'countersign' and policyname like 'confined\_%'
  loop
    execute format('revoke all on all tables in schema countersign from %I', role_name);
    execute format('revoke all on all functions in schema countersign from %I', role_name);
    execute format('revoke all on schema countersign from %I', role_name);
  end loop;

  for role_name in select rolname from countersign.confined_readers join pg_roles as r on r.oid = reader loop
    execute format('grant usage on schema countersign to %I', role_name);
    execute format('grant execute on function countersign.horizon to %I', role_name);
    execute format('grant select on countersign.migrations, countersign.timeline to %I', role_name);
    execute format('grant insert, update on countersign.checkpoints to %I', role_name);
  end loop;

  -- Making or dropping a policy locks its table, so one that is right stays. Its name is a hash of what it says.
  for policy in
    with conditions as (
      select t.table_name, rolname, format('organization_id = %L', organization_id) as condition
      from countersign.confined_readers join pg_roles as r on r.oid = reader, information_schema.columns as t
      where table_schema = 'countersign' and column_name = 'organization_id'
        and t.table_name = any (projections || array['entries', 'search_words'])
      union all
      select t.table_name, rolname, format('starts_with(name, %L)', rolname || '/')
      from countersign.confined_readers join pg_roles as r on r.oid = reader,
        unnest(array['checkpoints', 'exporters']) as t (table_name)
    )
    select tablename, policyname, rolname, condition, held.roles is not null as is_made
    from (
      select c.table_name::name as tablename, ('confined_' || left(encode(sha256(convert_to(
        rolname || ' ' || condition, 'UTF8'
      )), 'hex'), 32))::name as policyname, rolname, condition from conditions as c
    ) as wanted
    full join (
      select tablename, policyname, roles from pg_policies where schemaname = 'countersign' and policyname like 'confined\_%'
    ) as held using (tablename, policyname)
    order by tablename
  loop
    if policy.condition is null then
      execute format('drop policy %I on countersign.%I', policy.policyname, policy.tablename);
      continue;
    elsif not policy.is_made then
      execute format(
        'create policy %I on countersign.%I as restrictive to %I using (%s)',
        policy.policyname, policy.tablename, policy.rolname, policy.condition
      );
    end if;
    execute format('grant select on countersign.%I to %I', policy.tablename, policy.rolname);
  end loop;

  -- Row security is on only while some reader is confined. For everyone else its policy is a constant, which the
  -- planner drops. A table on which the owner has turned it on keeps the owner's own policies.
  for policy in
    select tablename, rowsecurity, bool_or(policyname like 'confined\_%') as is_needed,
      bool_and(policyname = 'unconfined') as is_left_over
    from pg_policies join pg_tables using (schemaname, tablename) where schemaname = 'countersign' group by 1, 2
  loop
    if policy.is_needed and not policy.rowsecurity then
      execute format('drop policy if exists unconfined on countersign.%I', policy.tablename);
      execute format('create policy unconfined on countersign.%I using (true)', policy.tablename);
      execute format('alter table countersign.%I enable row level security', policy.tablename);
    elsif policy.is_left_over then
      execute format('alter table countersign.%I disable row level security', policy.tablename);
      execute format('drop policy unconfined on countersign.%I', policy.tablename);
    end if;
  end loop;
end
$$;
