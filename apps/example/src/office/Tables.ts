import { SqlClient, type SqlError } from "@effect/sql"
import { Effect, Layer } from "effect"

const schema = `
  create schema travel;

  create table travel.people (
    id text primary key default 'per_' || left(md5(gen_random_uuid()::text), 12),
    organization_id text not null default 'default',
    name text not null,
    email text not null,
    passport_number text
  );

  create table travel.bookings (
    id text primary key default 'bkg_' || left(md5(gen_random_uuid()::text), 12),
    organization_id text not null default 'default',
    person_id text not null references travel.people,
    trip text not null,
    status text not null default 'confirmed' check (status in ('confirmed', 'cancelled')),
    price_cents integer not null check (price_cents >= 0),
    revision integer not null default 1
  );

  create table travel.invoices (
    id text primary key default 'inv_' || left(md5(gen_random_uuid()::text), 12),
    organization_id text not null default 'default',
    booking_id text not null references travel.bookings,
    currency text not null default 'EUR',
    total_cents integer not null check (total_cents >= 0),
    paid_cents integer not null default 0 check (paid_cents between 0 and total_cents),
    refunded_cents integer not null default 0 check (refunded_cents between 0 and paid_cents),
    revision integer not null default 1
  );

  insert into travel.people (id, name, email, passport_number) values
    ('per_ada', 'Ada Example', 'ada@example.test', 'TEST-0001'),
    ('per_ben', 'Ben Sample', 'ben@example.test', 'TEST-0002');

  insert into travel.bookings (id, person_id, trip, price_cents) values
    ('bkg_lisbon', 'per_ada', 'A week in Lisbon', 120000),
    ('bkg_kyoto', 'per_ben', 'Autumn in Kyoto', 340000);

  insert into travel.invoices (id, booking_id, total_cents, paid_cents) values
    ('inv_lisbon', 'bkg_lisbon', 120000, 120000),
    ('inv_kyoto', 'bkg_kyoto', 340000, 100000);
`

/** Creates and seeds the office's tables once. A real application would use its own migrations. */
export const tables: Layer.Layer<never, SqlError.SqlError, SqlClient.SqlClient> = Layer.effectDiscard(
  Effect.flatMap(SqlClient.SqlClient, (sql) =>
    sql.withTransaction(
      Effect.gen(function* () {
        // Processes that start together take turns, and the later ones see what the first has committed.
        yield* sql`set transaction isolation level read committed`
        yield* sql`select pg_advisory_xact_lock(hashtext('travel.tables'))`
        const existing = yield* sql`select from pg_namespace where nspname = 'travel'`
        if (existing.length === 0) yield* sql.unsafe(schema)
      })
    )
  )
)
