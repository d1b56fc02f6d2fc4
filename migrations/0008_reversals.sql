-- A projection: how far each action has been reversed. `id` is the id of the action's own entry.
create table countersign.reversals (
  id text collate "C" primary key,
  organization_id text not null,
  outcome text not null,
  reversed_by_action_id uuid not null,
  attested_by text,
  failures integer not null
);
