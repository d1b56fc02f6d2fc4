// Clients of the HTTP API. Each sends one command until it has an answer, twice at once, and remembers what it was told.
import { setTimeout as sleep } from "node:timers/promises"
import type { Dice } from "./Dice.js"
import type { World } from "./World.js"

export const refundCents = { small: 50_00, large: 150_00 } as const

/** So many letters in a row are meant for one sack, and a limit lets only some of them in. */
export const sack = { sent: 4, most: 3 } as const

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

interface Answer {
  readonly code?: string
  readonly approvalId?: string
  readonly entryId?: string
  readonly entry?: { readonly id: string }
}

const passing = new Set(["UNAVAILABLE", "IN_PROGRESS"])

export const newCommand = (key: string, dice: Dice, earlier: ReadonlyArray<Command>): Command => ({
  key,
  kind: dice.pick(Object.keys(requests) as ReadonlyArray<Command["kind"]>),
  sack: Math.floor(earlier.filter(({ kind }) => kind === "letter").length / sack.sent),
  verdict: dice.below(4) === 0 ? "deny" : "approve",
  entryIds: new Set(),
  refusals: new Set()
})

export const sendCommand = async (
  { servers, tokens, patienceMillis }: World,
  command: Command,
  dice: Dice
): Promise<void> => {
  const post = async (token: string, path: string, body: object): Promise<Answer> => {
    for (const giveUpAt = performance.now() + patienceMillis; performance.now() < giveUpAt; await sleep(100)) {
      const answer = await fetch(`${dice.pick(servers).url}/v1${path}`, {
        method: "POST",
        headers: {
          authorization: `Bearer ${token}`,
          "content-type": "application/json",
          "idempotency-key": command.key
        },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(60_000)
      })
        .then((response) => response.json() as Promise<Answer>)
        .catch(() => undefined)
      if (answer && !passing.has(answer.code ?? "")) return answer
    }
    return { code: "NO_ANSWER" }
  }

  const send = async (): Promise<void> => {
    const [path, body] = requests[command.kind](command.key, command.sack)
    let answer: Answer = {}
    // A database effect whose connection was lost fails as its tool, and may be sent again.
    for (let tries = 0; tries < 10 && (tries === 0 || isWorthRepeating(answer, command)); tries++) {
      answer = await post(tokens.agent, path, body)
      if (answer.code !== "APPROVAL_REQUIRED") continue
      await post(tokens.approver, `/approvals/${answer.approvalId}/${command.verdict}`, { confirmed: true })
    }
    if (answer.code) command.refusals.add(answer.code)
    else command.entryIds.add(String(answer.entryId ?? answer.entry?.id))
  }

  await Promise.all([send(), send()])
}

const isWorthRepeating = ({ code }: Answer, { kind }: Command): boolean =>
  code === "APPROVAL_REQUIRED" || (code === "TOOL_FAILED" && kind !== "letter")
