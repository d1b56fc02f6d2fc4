// Clients of the HTTP API. Each sends one command until it has an answer, twice at once, and remembers what it was told.
import { setTimeout as sleep } from "node:timers/promises"
import { type Answer, ask } from "./Api.js"
import type { Dice } from "./Dice.js"
import { refundCents, sack } from "./Terms.js"
import type { World } from "./World.js"

const tool = (name: string, input: object) => [`/tools/${name}/calls`, { input, confirmed: true }] as const

const requests = {
  entry: (key: string) => ["/entries", { actionName: "note.add", targetType: "note", targetId: key }] as const,
  person: (key: string) => tool("create_person", { name: "A traveller", email: key }),
  price: (key: string) => tool("change_booking_price", { bookingId: key, priceCents: 2 }),
  "small refund": (key: string) => tool("refund_invoice", { invoiceId: key, cents: refundCents.small }),
  "large refund": (key: string) => tool("refund_invoice", { invoiceId: key, cents: refundCents.large }),
  letter: (key: string, sack: number) => tool("send_letter", { key, sack })
}

export interface Command {
  readonly key: string
  readonly kind: keyof typeof requests
  readonly sack: number
  /** What the approver says, if asked. */
  readonly verdict: "approve" | "deny"
  /** The entries that it was told are its outcome. */
  readonly entryIds: Set<string>
  /** The codes of its final refusals. */
  readonly refusals: Set<string>
}

export const newCommand = (key: string, dice: Dice, earlier: ReadonlyArray<Command>): Command => ({
  key,
  kind: dice.pick(Object.keys(requests) as ReadonlyArray<Command["kind"]>),
  sack: Math.floor(earlier.filter(({ kind }) => kind === "letter").length / sack.sent),
  verdict: dice.below(4) === 0 ? "deny" : "approve",
  entryIds: new Set(),
  refusals: new Set()
})

export const sendCommand = async (world: World, command: Command, dice: Dice): Promise<void> => {
  const { agent, approver } = world.tokens
  const post = (token: string, path: string, body: object) => ask(world, dice, { token, path, body, key: command.key })

  const send = async (): Promise<void> => {
    const [path, body] = requests[command.kind](command.key, command.sack)
    const giveUpAt = performance.now() + world.patienceMillis
    let answer = await post(agent, path, body)
    for (let tries = 0; isWorthRepeating(answer, command) && performance.now() < giveUpAt; tries++) {
      // Refunds queue for one counter. Clients that came straight back would keep that queue longer than the deadline.
      if (answer.code === "TOOL_FAILED") await sleep(dice.below(Math.min(500 * 2 ** tries, 16_000)))
      else await post(approver, `/approvals/${answer.approvalId}/${command.verdict}`, { confirmed: true })
      answer = await post(agent, path, body)
    }
    if (answer.code) command.refusals.add(answer.code)
    else command.entryIds.add(String(answer.entryId ?? answer.entry?.id))
  }

  await Promise.all([send(), send()])
}

/** A database effect that lost its connection or passed its deadline fails as its tool, and may be sent again. */
const isWorthRepeating = ({ code }: Answer, { kind }: Command): boolean =>
  code === "APPROVAL_REQUIRED" || (code === "TOOL_FAILED" && kind !== "letter")
