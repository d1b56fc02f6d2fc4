-- The words of each entry, written by the exporter named search. They are split in TypeScript, so that neither the
-- server's locale nor its parser, which takes booking.update for a host name, decides what is found.
create table countersign.search_words (
  entry_id uuid primary key,
  occurred_at timestamptz not null,
  organization_id text not null,
  words tsvector not null
);

-- There is no index in time order on purpose: the planner would walk all of it in search of a rare word.
create index search_words_words on countersign.search_words using gin (words);
