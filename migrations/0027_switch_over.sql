-- Ends the first release's use of the database. It does not know the newer kinds of entry, so it could run a command
-- again that an operator has resolved, or grant more than a newer policy allows. It is also older than the view
-- `compatibility`, so the function through which it claims, votes and erases now refuses it.
lock table countersign.entries;
alter function countersign.append(jsonb) rename to append_batch;

create function countersign.append(batch jsonb) returns jsonb
language plpgsql as $$
begin
  perform countersign.admit(16, oldest_code) from countersign.compatibility;
end
$$;

-- migrate: repeat
select countersign.fill_cancellations();

-- migrate: step
drop function countersign.fill_cancellations();
drop index countersign.approvals_unfilled;

-- Only now is it certain that a ledger with no entries will never have a plain fingerprint.
insert into countersign.fingerprint_key select where not exists (select from countersign.entries);

-- Search now covers comments and reasons. This is `exporters reset search --to start`: a worker indexes all again.
update countersign.exporters set run = gen_random_uuid(), must_clear = true where name = 'search';
delete from countersign.checkpoints where name = 'search';
