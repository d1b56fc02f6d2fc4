-- migrate: compatible with 16
-- graphile-worker's statements take an array, so Postgres would plan each of them anew for every job, which costs
-- several times as much as running them. A plan that is kept must not scan a table that was empty when it was made.
alter function countersign.enqueue(text, json, timestamptz) set plan_cache_mode = force_generic_plan set enable_seqscan = off;
