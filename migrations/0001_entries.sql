-- The ledger: one append-only table, the stamp that makes it safe to tail, and the append itself.

-- Times leave the database as text, because drivers round timestamptz to milliseconds.
create function countersign.rfc3339(moment timestamptz) returns text
language sql stable parallel safe
return to_char(moment at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"');

create type countersign.action_kind as enum (
  'read', 'create', 'update', 'delete', 'execute', 'approve', 'reject', 'reverse', 'compensate', 'duplicate'
);
create type countersign.entry_status as enum (
  'requested', 'awaiting_approval', 'approved', 'denied', 'succeeded', 'failed', 'reversed', 'compensated',
  'expired', 'cancelled', 'superseded'
);
create type countersign.risk as enum ('low', 'medium', 'high', 'critical');
create type countersign.principal_type as enum ('user', 'api_key', 'agent', 'workflow', 'system');

-- Fixed-width columns come first, so that rows need no padding.
create table countersign.entries (
  id uuid primary key,
  occurred_at timestamptz not null,
  reported_at timestamptz,
  action_kind countersign.action_kind not null default 'execute',
  status countersign.entry_status not null default 'succeeded',
  evaluated_risk countersign.risk not null default 'low',
  principal_type countersign.principal_type not null,
  delegated_by_principal_type countersign.principal_type,
  stream_version integer,
  amends_action_id uuid,
  internal_request boolean not null default false,
  organization_id text not null default 'default',
  action_name text not null,
  action_version text not null default 'v1',
  summary text,
  principal_id text not null,
  principal_subtype text,
  actor_type text,
  caller_type text,
  session_id text,
  api_token_id text,
  capability_id text,
  capability_version text,
  authorization_source text,
  approval_id text,
  delegation_id text,
  delegated_by_principal_id text,
  target_type text not null,
  target_id text not null,
  route_or_tool_name text,
  correlation_id text,
  causation_action_id text,
  workflow_run_id text,
  workflow_step_id text,
  trace_id text,
  idempotency_scope text,
  idempotency_key text,
  idempotency_fingerprint text,
  mutation_detail jsonb,
  sensitive_read_detail jsonb,
  payloads jsonb,
  event jsonb,
  stream text collate "C"
);

-- Two writers that decide from the same version of a stream cannot both append.
create unique index entries_stream on countersign.entries (stream, stream_version) where stream is not null;

-- A recorded entry has its key to itself. The entries of one command share theirs, and differ by version.
create unique index entries_idempotency on countersign.entries
  (organization_id, idempotency_key, coalesce(idempotency_scope, ''), coalesce(stream_version, 0))
  where idempotency_key is not null;

create index entries_tail on countersign.entries (occurred_at, id);
create index entries_organization on countersign.entries (organization_id, occurred_at, id);
create index entries_target on countersign.entries (organization_id, target_id, occurred_at, id);
create index entries_principal on countersign.entries (organization_id, principal_id, occurred_at, id);
create index entries_action on countersign.entries (organization_id, action_name, occurred_at, id);

-- One index for all the fields that have few values: see libs/ledger/src/Pages.ts. The hash is a strong one, or a
-- writer could hide an entry from a filter behind another of the same shape. It is immutable so long as no label of
-- these enums is renamed, and its cost keeps the planner from computing it for row after row.
create function countersign.shape(
  text, countersign.action_kind, countersign.entry_status, countersign.risk, countersign.principal_type, text, text,
  text, text, text, text, countersign.principal_type, text, text, text
) returns uuid
language plpgsql immutable parallel safe cost 1000 as $$
begin
  return pg_catalog.encode(pg_catalog.substr(pg_catalog.sha256(pg_catalog.convert_to(
    row($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)::pg_catalog.text, 'UTF8'
  )), 1, 16), 'hex');
end
$$;

create index entries_shape on countersign.entries (organization_id, countersign.shape(
  action_version, action_kind, status, evaluated_risk, principal_type, principal_subtype, actor_type, caller_type,
  capability_id, capability_version, authorization_source, delegated_by_principal_type, target_type,
  route_or_tool_name, idempotency_scope
), occurred_at, id);

-- The rest are partial: an entry that lacks the field, or has the usual value, pays nothing for them.
create index entries_status on countersign.entries (organization_id, status, occurred_at, id)
  where status <> 'succeeded';
create index entries_risk on countersign.entries (organization_id, evaluated_risk, occurred_at, id)
  where evaluated_risk <> 'low';
create index entries_approval on countersign.entries (approval_id, occurred_at, id) where approval_id is not null;
create index entries_delegation on countersign.entries (delegation_id, occurred_at, id) where delegation_id is not null;
create index entries_causation on countersign.entries (causation_action_id, occurred_at, id)
  where causation_action_id is not null;
create index entries_amends on countersign.entries (amends_action_id, occurred_at, id)
  where amends_action_id is not null;
create index entries_correlation on countersign.entries (correlation_id, occurred_at, id)
  where correlation_id is not null;
create index entries_workflow_run on countersign.entries (workflow_run_id, occurred_at, id)
  where workflow_run_id is not null;
create index entries_workflow_step on countersign.entries (workflow_step_id, occurred_at, id)
  where workflow_step_id is not null;
create index entries_delegator on countersign.entries (delegated_by_principal_id, occurred_at, id)
  where delegated_by_principal_id is not null;
create index entries_session on countersign.entries (session_id, occurred_at, id) where session_id is not null;
create index entries_api_token on countersign.entries (api_token_id, occurred_at, id) where api_token_id is not null;
create index entries_trace on countersign.entries (trace_id, occurred_at, id) where trace_id is not null;

create function countersign.refuse_change() returns trigger
language plpgsql as $$
begin
  raise exception 'countersign.% is append-only: % is refused', tg_table_name, tg_op
    using errcode = 'insufficient_privilege', hint = 'To correct an entry, append one that amends it.';
end
$$;

create trigger append_only before update or delete or truncate on countersign.entries
  for each statement execute function countersign.refuse_change();
-- ALWAYS, so that session_replication_role does not switch it off.
alter table countersign.entries enable always trigger append_only;

-- A transaction can stamp an entry early and commit late, after a reader has passed that time. So a writer announces
-- its start time in an advisory lock before it stamps, and stamps above the floor. A reader raises the floor, then
-- looks for the oldest announcement. A writer that locked before that look still holds the reader back or has
-- committed, and one that locks after it stamps above the floor.

-- The latest horizon handed out, in microseconds since 1970. A sequence, because it ignores snapshots and rollbacks.
create sequence countersign.floor as bigint;

create function countersign.to_micros(moment timestamptz) returns bigint
language sql stable parallel safe
return (extract(epoch from moment) * 1000000)::bigint;

create function countersign.from_micros(micros bigint) returns timestamptz
language sql stable parallel safe
return timestamptz 'epoch' + micros * interval '1 microsecond';

-- A writer's lock key is the tag 0x435 in the high 12 bits, and its start time in the low 52. CASE puts the lock
-- first. A body in this form is bound when it is created, so no caller's search_path can bring a clock of its own.
create function countersign.next_stamp() returns timestamptz
language sql volatile
return case
  when pg_advisory_xact_lock_shared(x'4350000000000000'::bigint | countersign.to_micros(transaction_timestamp()))
    is not null
  then greatest(clock_timestamp(), transaction_timestamp(), countersign.from_micros(nextval('countersign.floor')))
end;

create function countersign.stamp() returns trigger
language plpgsql as $$
begin
  new.occurred_at := countersign.next_stamp();
  return new;
end
$$;

create trigger stamp before insert on countersign.entries for each row execute function countersign.stamp();

-- The open transactions that have appended.
create view countersign.open_writers as
select pid, countersign.from_micros(((classid::bigint & x'fffff'::bigint) << 32) | objid::bigint) as started_at
from pg_locks
where locktype = 'advisory' and mode = 'ShareLock' and objsubid = 1 and classid::bigint >> 20 = x'435'::bigint
  and database = (select oid from pg_database where datname = current_database());

-- Every entry stamped strictly before `horizon` is visible to a snapshot taken after this call returns.
-- `present` is later than every entry committed before the call. The two differ while a writer is open.
create function countersign.horizon(out horizon timestamptz, out present timestamptz)
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  floor_micros bigint;
  clock_micros bigint;
begin
  -- One reader at a time, or a slow one could lower the floor again.
  perform pg_advisory_xact_lock(x'43530001'::integer, 1);
  floor_micros := nextval('countersign.floor');
  clock_micros := countersign.to_micros(clock_timestamp()) + 1;
  if clock_micros > floor_micros then
    floor_micros := setval('countersign.floor', clock_micros);
  end if;
  present := countersign.from_micros(floor_micros);
  select least(present, min(started_at)) into horizon from countersign.open_writers;
end
$$;
revoke execute on function countersign.horizon() from public;

-- Appends a JSON array of rows, all or none. The answer is {stamps, replays}, where a stamp is [id, time], or
-- {refused, id}. A refusal is a value and not an error, so that it leaves the caller's transaction usable.
create function countersign.append(batch jsonb) returns jsonb
language plpgsql set search_path = pg_catalog, pg_temp set enable_seqscan = off as $$
declare
  stamps jsonb;
  ids uuid[];
  replays jsonb[] := '{}';
  refusal jsonb;
  wanted countersign.entries;
  existing countersign.entries;
begin
  with inserted as (
    insert into countersign.entries select * from jsonb_populate_recordset(null::countersign.entries, batch)
    on conflict do nothing
    returning id, occurred_at
  )
  select coalesce(jsonb_agg(array[id::text, countersign.rfc3339(occurred_at)]), '[]'), coalesce(array_agg(id), '{}')
  into stamps, ids from inserted;
  if cardinality(ids) = jsonb_array_length(batch) and not batch @? '$[*].amends_action_id' then
    return jsonb_build_object('stamps', stamps);
  end if;

  for wanted in
    select entry.* from jsonb_array_elements(batch) as element
    cross join jsonb_populate_record(null::countersign.entries, element) as entry
    where (element ->> 'id')::uuid <> all (ids) or element ? 'amends_action_id'
  loop
    if wanted.id = any (ids) then
      perform from countersign.entries
      where id = wanted.amends_action_id and organization_id = wanted.organization_id;
      refusal := case when not found then jsonb_build_object('refused', 'amendment') end;
    elsif wanted.stream is not null then
      refusal := jsonb_build_object('refused', 'version');
    else
      select * into existing from countersign.entries
      where organization_id = wanted.organization_id and idempotency_key = wanted.idempotency_key
        and coalesce(idempotency_scope, '') = coalesce(wanted.idempotency_scope, '')
        and coalesce(stream_version, 0) = 0;
      if existing.idempotency_fingerprint = wanted.idempotency_fingerprint then
        replays := replays || (to_jsonb(existing) || jsonb_build_object(
          'occurred_at', countersign.rfc3339(existing.occurred_at),
          'reported_at', countersign.rfc3339(existing.reported_at)
        ));
      else
        refusal := jsonb_build_object('refused', 'idempotency');
      end if;
    end if;
    if refusal is not null then
      raise sqlstate 'CS001';
    end if;
  end loop;
  return jsonb_build_object('stamps', stamps, 'replays', replays);
exception
  when sqlstate 'CS001' then
    return refusal || jsonb_build_object('id', wanted.id);
  -- Above READ COMMITTED, the row that won the race is beyond the caller's snapshot.
  when serialization_failure or deadlock_detected or lock_not_available then
    return jsonb_build_object('refused', 'contention');
end
$$;

-- Where each named reader of the tail has got to. `filter` keeps a reader from resuming another selection's place.
create table countersign.checkpoints (
  name text primary key,
  filter jsonb not null,
  occurred_at timestamptz not null,
  entry_id uuid not null,
  updated_at timestamptz not null default now()
);
