import { anEntry, mutantBytes, mutantValues } from "@countersign/testing"
import { Effect, Either, Stream } from "effect"
import { expect, it } from "vitest"
import { openLedger } from "./ledger.fixture.js"
import { cursorOf } from "./LedgerStore.js"

const rich = anEntry({
  summary: "Changed.",
  actionKind: "update",
  reportedAt: "2026-01-01T00:00:00Z",
  correlationId: "c1",
  mutationDetail: { reversalKind: "none", commandInputRef: "r1" },
  sensitiveReadDetail: { reasonCode: "audit", disclosedFieldSet: ["name"] },
  payloads: [{ payloadKind: "note", storageRef: "s3://elsewhere" }]
})

it("refuses a damaged entry as invalid, or reads it back as it was acknowledged", async () => {
  const { run, ledger, tailed } = await openLedger()
  const accepted = []
  for (const input of mutantValues(rich, 400)) {
    const answer = await run(Effect.either(ledger.append(input)))
    if (Either.isRight(answer)) accepted.push(answer.right.entry)
    else expect(answer.left._tag, JSON.stringify(input)).toBe("InvalidInput")
  }
  expect(accepted.length).toBeGreaterThan(10)
  expect(await tailed()).toEqual(accepted)
})

it("answers a damaged query or cursor, or refuses it as invalid", async () => {
  const { run, ledger } = await openLedger()
  const cursor = cursorOf((await run(ledger.append(rich))).entry)
  const cursors = mutantBytes(Buffer.from(cursor, "base64url"), 200).map((bytes) => bytes.toString("base64url"))
  const query = {
    cursor,
    limit: 5,
    order: "asc",
    status: ["failed"],
    targetId: "b1",
    from: "2026-01-01T00:00Z",
    to: "2027-01-01T00:00Z"
  }
  await run(ledger.list(query))
  const reads = [
    ...mutantValues(query, 300).map((each) => ledger.list(each)),
    ...cursors.flatMap((each) => [ledger.list({ cursor: each }), Stream.runDrain(ledger.tail({ after: each }))])
  ]
  const answers = await run(Effect.all(reads, { mode: "either" }))
  const kinds = answers.map(
    Either.match({ onRight: () => "answered", onLeft: (e) => (e._tag === "InvalidInput" ? e._tag : e.message) })
  )
  expect(new Set(kinds)).toEqual(new Set(["answered", "InvalidInput"]))
})
