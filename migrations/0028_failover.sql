-- Keeps the tail whole when the server changes under it, or its clock jumps.

-- Changes with a restart, a failover and a restore.
create function countersign.server_id() returns bigint
language sql stable
return countersign.to_micros(pg_postmaster_start_time()) # 'countersign.entries'::regclass::oid::bigint;

-- The server on which the floor was last compared with the entries.
create sequence countersign.floor_server as bigint;
grant select on sequence countersign.floor_server to public;

-- While stamps are ahead of the clock: see countersign.horizon.
create sequence countersign.floor_marked as bigint;
create sequence countersign.floor_awaits as bigint;
create sequence countersign.floor_passed as bigint;

-- A standby can have an entry, and lack the raising of the floor that let a reader pass it. If its clock is behind,
-- it would stamp new entries before that reader's cursor. So a server's first stamp is after all that it has.
create function countersign.settle_floor() returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  perform pg_advisory_xact_lock(x'43530001'::integer, 1);
  if pg_sequence_last_value('countersign.floor_server') is distinct from countersign.server_id() then
    perform setval('countersign.floor', greatest(
      nextval('countersign.floor'), (select countersign.to_micros(max(occurred_at)) from countersign.entries)
    ));
    perform setval('countersign.floor_marked', 1), setval('countersign.floor_passed', 1);
    perform setval('countersign.floor_server', countersign.server_id());
  end if;
  -- The rollback frees the lock, which the caller's transaction would hold to its end. The sequences stay as set.
  raise sqlstate 'CS003';
exception when sqlstate 'CS003' then
  return;
end
$$;

create or replace function countersign.stamp() returns trigger
language plpgsql as $$
begin
  if pg_catalog.pg_sequence_last_value('countersign.floor_server') is distinct from countersign.server_id() then
    perform countersign.settle_floor();
  end if;
  new.occurred_at := countersign.next_stamp();
  return new;
end
$$;

create or replace function countersign.horizon(out horizon timestamptz, out present timestamptz)
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  floor_micros bigint;
  clock_micros bigint;
  least_micros bigint;
  oldest bigint;
  newest bigint;
  awaited bigint;
begin
  perform countersign.settle_floor();
  -- One reader at a time, or a slow one could lower the floor again.
  perform pg_advisory_xact_lock(x'43530001'::integer, 1);
  floor_micros := nextval('countersign.floor');
  clock_micros := countersign.to_micros(clock_timestamp());
  -- Entries that were stamped while the clock was ahead must not wait for it to get there again.
  select greatest(clock_micros, countersign.to_micros(max(occurred_at))) + 1 into least_micros from countersign.entries;
  if least_micros > floor_micros then
    floor_micros := setval('countersign.floor', least_micros);
  end if;
  present := countersign.from_micros(floor_micros);
  select countersign.to_micros(min(started_at)), countersign.to_micros(max(started_at)) into oldest, newest
  from countersign.open_writers;
  horizon := least(present, countersign.from_micros(oldest));

  -- With the floor ahead of the clock, every writer's start is before every new stamp, and writers that overlap would
  -- stop the tail. So the floor is marked, and the horizon passes the mark when those that were open then have ended.
  if oldest is not null and floor_micros > clock_micros + 1 then
    select last_value into awaited from countersign.floor_awaits;
    if oldest > awaited then
      perform setval('countersign.floor_passed', last_value) from countersign.floor_marked;
    end if;
    if oldest > awaited or awaited > countersign.to_micros(clock_timestamp()) then
      perform setval('countersign.floor_awaits', newest);
      perform setval('countersign.floor_marked', floor_micros);
    end if;
    select greatest(horizon, countersign.from_micros(last_value)) into horizon from countersign.floor_passed;
  end if;
end
$$;

-- Changes with a failover and a restore, and not with a restart. A service that hides its log shows only a restore.
create function countersign.timeline_id() returns text
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
  copy constant text := 'countersign.entries'::regclass::oid;
begin
  return concat_ws('-', (pg_control_system()).system_identifier, copy, left(pg_walfile_name(pg_current_wal_lsn()), 8));
exception when object_not_in_prerequisite_state or feature_not_supported or insufficient_privilege then
  return copy;
end
$$;

-- One row. `countersign recover` brings it up to date.
create table countersign.timeline (
  single boolean primary key default true check (single),
  first_id text not null default countersign.timeline_id(),
  recovered_id text not null default countersign.timeline_id(),
  -- Entries that are missing from before this time are known to be.
  recovered_until timestamptz not null default '-infinity',
  -- An entry that an exporter has delivered, and that the ledger lacks.
  lost_entry_id uuid
);
insert into countersign.timeline default values;

-- Signing keys whose checkpoints cover entries that were lost. No key may sign two histories.
alter table countersign.log add column retired_keys text[] not null default '{}';

-- A result that outgrows work_mem goes to a file, which takes no right and leaves nothing behind.
create function countersign.disk_is_full() returns boolean
language plpgsql set search_path = pg_catalog, pg_temp set work_mem = '64kB' as $$
begin
  perform count(*) from array_fill(repeat('x', 1000), array[250]) as filler, unnest(filler);
  return false;
exception
  when disk_full then return true;
  when configuration_limit_exceeded then return false;
end
$$;
