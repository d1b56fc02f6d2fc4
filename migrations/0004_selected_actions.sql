-- A projection: the actions that each deployment selected when it last started. Deciders check requests against it.
create table countersign.selected_actions (
  id text collate "C" primary key,
  deployment text not null,
  action jsonb not null
);
