-- migrate: compatible with 16
-- Publishing looks at the requests that are still open, however many have been closed.
create index concurrently if not exists approvals_open on countersign.approvals (deployment, expires_at)
  where status in ('pending', 'approved') and used_at is null;
