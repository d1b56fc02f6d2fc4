import { expect, it } from "vitest"
import { withoutOurs } from "./Upstream.js"

it("withholds a variable that holds one of our secrets among other text", () => {
  const url = "postgres://app:correct-horse-battery@db/app"
  const ours = {
    DATABASE_URL: url,
    DATABASE_REPLICA_URL: "postgres://app:pw@replica/ledger",
    PGPASSWORD: "postgres",
    COUNTERSIGN_TOKEN: "cst_0123456789"
  }
  const copies = {
    POOLED_URL: `${url}?pgbouncer=true`,
    POSTGRES_PASSWORD: "correct-horse-battery",
    AUTHORIZATION: "Bearer cst_0123456789"
  }
  const others = { USER: "postgres", GITHUB_TOKEN: "a key of the upstream's own" }
  expect(withoutOurs({ ...ours, ...copies, ...others })).toEqual(others)
})
