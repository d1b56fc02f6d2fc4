-- migrate: compatible with 16
-- One message in Slack for each request and channel. It holds ids, and never what the message says.
create table countersign.slack_cards (
  channel text collate "C" not null,
  approval_id text collate "C" not null,
  organization_id text not null,
  -- Slack's id of the message. Null until it is known to be posted.
  ts text,
  -- Set while a post may have arrived without our hearing of it.
  tried_at timestamptz,
  -- When to compare the card with the ledger, unless something happens sooner.
  due_at timestamptz default now(),
  failures integer not null default 0,
  -- Whether the request can still change, and how many of its events the card has been compared with.
  watched boolean not null default true,
  seen integer not null default 0,
  -- Of the message as Slack last took it, with payloads' ids in place of their contents.
  digest text,
  -- Whether it shows the command whole, and the payloads whose erasure would change it.
  whole boolean not null default false,
  payloads text[] not null default '{}',
  -- The last step of the escalation that has reached it, and when to say so in its thread.
  step integer not null,
  remind_at timestamptz,
  primary key (channel, approval_id)
);

create index slack_cards_due on countersign.slack_cards (due_at) where due_at is not null;
create index slack_cards_reminders on countersign.slack_cards (remind_at) where remind_at is not null;
create index slack_cards_watched on countersign.slack_cards (channel) where watched;

-- Calls that count against one of Slack's limits take turns. `free_at` is the end of a worker's lease during a call, and
-- of the pause after it.
create table countersign.slack_lanes (
  name text collate "C" primary key,
  holder uuid not null,
  free_at timestamptz not null
);
