-- migrate: compatible with 16
alter table countersign.approvals
  add column escalated_after_millis double precision,
  add column cancellation jsonb,
  add column offer jsonb,
  add column offered_for jsonb;

-- Who withdrew a request, and why, was always in its entry. The first release goes on withdrawing requests until 0027,
-- which catches up with it, and drops this function and the index.
create function countersign.fill_cancellations() returns setof text
language sql set enable_seqscan = off as $$
  update countersign.approvals as a set cancellation = batch.cancellation
  from (
    select a.id, jsonb_build_object(
      'by', jsonb_build_object('type', e.principal_type, 'id', e.principal_id), 'at', null, 'comment', e.event -> 'comment'
    ) as cancellation
    from countersign.approvals as a, lateral (
      select * from countersign.entries where stream = 'approval/' || a.id and event ->> '_tag' = 'Cancelled'
      order by stream_version limit 1
    ) as e
    where a.status = 'cancelled' and a.cancellation is null order by a.id limit 1000
  ) as batch
  where a.id = batch.id returning a.id
$$;

-- migrate: step
create index concurrently if not exists approvals_unfilled on countersign.approvals (id)
  where status = 'cancelled' and cancellation is null;

-- migrate: repeat
select countersign.fill_cancellations();
