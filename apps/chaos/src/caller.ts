// A program that sends parcels under `countersign/client`. It sends each twice at once, and says what it is told.
import { CountersignError, createClient } from "countersign/client"
import type { Order, Told } from "./Parcels.js"

const patience = Number(process.env.CHAOS_PATIENCE)
const unreported = new Set<string>()
const client = createClient({
  retryFor: patience,
  reportFor: patience,
  onUnreported: (_, commandId) => unreported.add(commandId)
})

const closed = new Error("The post office is closed.")

const send = async ({ key, mishap }: Order): Promise<Told> => {
  const dieIf = (moment: Order["mishap"]): unknown => mishap === moment && process.kill(process.pid, "SIGKILL")
  const effect = async ({ commandId }: { readonly commandId: string }): Promise<string> => {
    if (mishap === "no effect") throw closed
    dieIf("killed before the effect")
    await fetch(`${process.env.CHAOS_OUTSIDE}/parcels`, { method: "POST", body: JSON.stringify({ key, commandId }) })
    dieIf("killed after the effect")
    return commandId
  }
  try {
    const outcomeOf = (error: unknown) => (error === closed ? "no_effect" : undefined)
    const commandId = await client.run("parcel.send", { key }, effect, { key, outcomeOf })
    return { key, commandId, isRecorded: !unreported.has(commandId) }
  } catch (error) {
    if (error instanceof CountersignError) return { key, code: error.code }
    if (error === closed) return send({ key })
    throw error
  }
}

process.on("message", async (order: Order) => process.send?.(await Promise.all([send(order), send(order)])))
process.on("disconnect", () => process.exit())
