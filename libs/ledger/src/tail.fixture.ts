import type { Entry } from "@countersign/model"
import { Effect, Fiber, Stream } from "effect"
import { onTestFinished, vi } from "vitest"
import type { openLedger } from "./ledger.fixture.js"

type Opened = Awaited<ReturnType<typeof openLedger>>

export const targetsOf = (entries: ReadonlyArray<Entry>) => entries.map(({ targetId }) => targetId)

export const follow = ({ ledger }: Opened) => {
  const seen: Array<Entry> = []
  const fiber = Effect.runFork(Stream.runForEach(ledger.tail({ follow: true }), (e) => Effect.sync(() => seen.push(e))))
  onTestFinished(async () => void (await Effect.runPromise(Fiber.interrupt(fiber))))
  const until = (targetId: string) => vi.waitUntil(() => targetsOf(seen).includes(targetId), { timeout: 30_000 })
  return { seen, until }
}
