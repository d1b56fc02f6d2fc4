import { mutantBytes, mutantJson, mutantValues } from "@countersign/testing"
import { NotProved, verifyBundle, verifyCheckpoint, verifyConsistency, verifyExport } from "countersign/proof"
import { expect, it } from "vitest"
import { keys, openLog } from "./log.fixture.js"

it("proves nothing new from damaged evidence", async () => {
  const { run, proofs, grow, all } = await openLog()
  const [older, checkpoint] = [await grow(3), await grow(6)]
  const bundle = await run(proofs.bundle({ targetType: "booking", targetId: "b1" }))
  const link = await run(proofs.consistency({ older }))
  const [first, ...others] = await all()
  const rest = others.map((entry) => `\n${JSON.stringify(entry)}`)

  // A null member is no part of a leaf.
  const facts = (proved: unknown) => JSON.stringify(proved, (_, value) => value ?? undefined)
  const holds = async (verify, valid, mutants) => {
    const truth = facts(await verify(valid))
    for (const mutant of mutants) {
      const answer = await (async () => verify(mutant))().then(facts, (error) => error)
      if (!(answer instanceof NotProved)) expect(answer).toBe(truth)
    }
  }
  await holds((text) => verifyCheckpoint(String(text), { keys }), checkpoint, mutantBytes(checkpoint, 400))
  await holds((given) => verifyBundle(given, { keys }), bundle, mutantValues(bundle, 400))
  await holds((given) => verifyConsistency(given, { keys }), link, mutantValues(link, 150))
  await holds(
    (line) => verifyExport([line, ...rest], { keys, checkpoint }),
    JSON.stringify(first),
    mutantJson(first, 150)
  )
})
