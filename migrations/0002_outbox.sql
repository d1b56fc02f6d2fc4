-- graphile-worker keeps its job table in the schema countersign_jobs, apart from any that the application runs.
-- Its tables are closed to everyone but their owner, so this function enqueues on the owner's behalf.
create function countersign.enqueue(task text, ids json, run_at timestamptz) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  perform countersign_jobs.add_job(task, ids, run_at => enqueue.run_at);
end
$$;
revoke execute on function countersign.enqueue(text, json, timestamptz) from public;
