// What must go on while a process is stopped or connections are silent. Such a fault lasts until all of it has.
import { randomUUID } from "node:crypto"
import { DelegationService, TokenService } from "countersign"
import { Effect } from "effect"
import { type Answer, ask, askOnce, type Request } from "./Api.js"
import type { Dice } from "./Dice.js"
import { atMost, within } from "./Waiting.js"
import type { World } from "./World.js"

/** Export may have to outwait a backoff of 36 seconds, and then the lease of a worker that is stopped. */
export const boundMillis = { answer: 30_000, export: 60_000 } as const

/** A delegation with a budget, so that its calls and its revocation all need one lock. */
export type Loan = Readonly<{ delegationId: string; token: string }>

export const lend = ({ operate }: World): Promise<Loan> =>
  operate(
    Effect.gen(function* () {
      const [lender, to, scopes] = [{ userId: "lender" }, { type: "agent", id: "runner" } as const, ["errands"]]
      const { id } = yield* (yield* DelegationService).grant({ ...lender, scopes }, { to, scopes, budget: 10 })
      const { secret } = yield* (yield* TokenService).create(lender, { principal: to, delegationId: id, scopes })
      return { delegationId: id, token: secret }
    })
  )

export const errand = ({ token }: Loan, stall = false): Required<Request> => {
  const key = randomUUID()
  return { token, key, path: "/tools/run_errand/calls", body: { input: { key, stall } } }
}

export const timesRun = async ({ cluster }: World, { key }: Required<Request>): Promise<number> =>
  (await cluster.column("select key from travel.errands where key = $1", key)).length

export const expectProgress = async (world: World, dice: Dice, loan: Loan, fault: string): Promise<void> => {
  const { cluster, outside, report, servers, tokens } = world
  const timed = async <A>(what: string, bound: keyof typeof boundMillis, work: Promise<A>): Promise<A | undefined> => {
    const startedAt = performance.now()
    // A sink that is made to fail backs its exporter off, so the time for export starts again then.
    const left = (): number =>
      Math.max(startedAt, bound === "export" ? world.sinkFailedAt : 0) + boundMillis[bound] - performance.now()
    let value: A | undefined
    while (value === undefined && left() > 0) value = await atMost(left(), work)
    world.longestWaits[bound] = Math.max(world.longestWaits[bound], Math.round(performance.now() - startedAt))
    if (!value) report("stuck", `While ${fault}, ${what} took over ${boundMillis[bound]} ms.`)
    return value
  }

  const call = async (request: Required<Request>): Promise<Answer> => {
    let answer = await ask(world, dice, request)
    while (answer.code === "TOOL_FAILED") answer = await ask(world, dice, request)
    const times = await timesRun(world, request)
    if (times !== (answer.code ? 0 : 1) || (answer.code && answer.code !== "AUTHORIZATION_DENIED"))
      report("answer", `While ${fault}, an errand ran ${times} times and ended in ${answer.code ?? "success"}.`)
    return answer
  }

  const revoke = async (): Promise<true> => {
    const path = `/delegations/${loan.delegationId}/revoke`
    const { code } = await ask(world, dice, { token: tokens.approver, path, body: {} })
    if (code) report("answer", `While ${fault}, a revocation ended in ${code}.`)
    else if (!(await call(errand(loan))).code) report("revoked", "An errand ran under a revoked delegation.")
    return true
  }

  const note = (): Request => {
    const key = randomUUID()
    return {
      token: tokens.agent,
      key,
      path: "/entries",
      body: { actionName: "probe", targetType: "probe", targetId: key }
    }
  }
  const everyServer = servers.map(async (server) => {
    await within(Infinity, async () => !server.up() || (await askOnce(server, note()))?.entry)
  })

  // A stopped worker keeps its lock on the file, so that sink has to wait for it.
  const exported = async (): Promise<true> => {
    const { entry } = await ask(world, dice, note())
    const newest = "select entry ->> 'occurredAt' from travel.exported order by place desc limit 1"
    await within(Infinity, async () =>
      [outside.posted.at(-1)?.occurredAt, (await cluster.column<string>(newest))[0]].every(
        (reached) => reached && entry && reached >= entry.occurredAt
      )
    )
    return true
  }

  await Promise.all([
    timed("a call under a budget", "answer", call(errand(loan))),
    timed("a revocation", "answer", revoke()),
    timed("an append through each server", "answer", Promise.all(everyServer)),
    timed("export", "export", exported())
  ])
}
