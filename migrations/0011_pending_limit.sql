create index approvals_pending on countersign.approvals (organization_id, requested_by_principal_id, expires_at)
  where status = 'pending';

-- Rides in the statement that opens a request. The lock makes one principal's openings take turns, and at READ
-- COMMITTED the count has a newer snapshot than the lock, so a burst cannot pass the limit together.
create function countersign.limit_pending(
  organization text, principal_type countersign.principal_type, principal text, opening text, most integer
) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
  perform pg_advisory_xact_lock(x'43530002'::integer, hashtext(organization || principal));
  if most <= (
    select count(*) from countersign.approvals
    where organization_id = organization and requested_by_principal_id = principal
      and requested_by_principal_type = principal_type
      and status = 'pending' and expires_at > clock_timestamp() and command_key <> opening
  ) then
    raise sqlstate 'CS002';
  end if;
end
$$;
