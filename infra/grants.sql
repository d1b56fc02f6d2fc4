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
begin
  -- This file is the whole of what the two roles hold, so whatever else they were given goes.
  revoke all on all tables in schema countersign, countersign_jobs from countersign_app, countersign_reader;
  revoke all on all sequences in schema countersign, countersign_jobs from countersign_app, countersign_reader;
  revoke all on all functions in schema countersign from countersign_app, countersign_reader;

  -- Both roles list, tail and keep checkpoints.
  grant usage on schema countersign to countersign_app, countersign_reader;
  grant select on countersign.entries, countersign.migrations, countersign.open_writers
    to countersign_app, countersign_reader;
  grant execute on function countersign.horizon to countersign_app, countersign_reader;
  grant select, insert, update on countersign.checkpoints to countersign_app, countersign_reader;
  grant select on countersign.exporters to countersign_app, countersign_reader;

  grant select on countersign.migration_progress to countersign_app;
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
end
$$;
