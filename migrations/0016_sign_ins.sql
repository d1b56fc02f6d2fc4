-- Browsers that are signed in to the console, and links that sign one in. `id` is a hash of the browser's secret, and
-- `credential` is its token as a JWE under that secret. So a copy of this table, or a row added by hand, admits no one.
create table countersign.sign_ins (
  id text collate "C" primary key,
  credential text not null,
  expires_at timestamptz not null
);

create index sign_ins_expiry on countersign.sign_ins (expires_at);
