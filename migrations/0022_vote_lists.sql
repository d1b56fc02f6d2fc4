-- migrate: compatible with 16
-- For lists of decisions: by the time of the last vote, and by who voted.
create index concurrently if not exists approvals_last_vote on countersign.approvals
  (organization_id, (votes -> -1 ->> 'at') collate "C", id)
  where (votes -> -1 ->> 'at') collate "C" is not null;

-- migrate: step
create index concurrently if not exists approvals_voters on countersign.approvals using gin (votes jsonb_path_ops);
