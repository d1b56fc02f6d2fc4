import type { ComponentChildren, VNode } from "preact"
import { useChange } from "../api/Queries.js"
import { Failure } from "./States.js"

interface RevealProps<Data> {
  readonly read: (reason: string) => Promise<Data>
  readonly children: (data: Data) => ComponentChildren
}

/** Contents are fetched only once a reason is given, and are forgotten when the reader leaves. */
export const Reveal = <Data,>({ read, children }: RevealProps<Data>): VNode => {
  const reading = useChange(read)
  if (reading.isSuccess) return <>{children(reading.data)}</>
  return (
    <form
      class="reveal"
      onSubmit={(event) => {
        event.preventDefault()
        if (!reading.isPending) reading.mutate(String(new FormData(event.currentTarget).get("reason")).trim())
      }}
    >
      <div class="inline">
        <label class="field">
          Reason for reading
          <input name="reason" required pattern=".*\S.*" placeholder="A ticket or a few words" autoComplete="off" />
        </label>
        <button aria-disabled={reading.isPending}>Reveal</button>
      </div>
      <small>The ledger records your name and your reason.</small>
      {reading.error && <Failure error={reading.error} />}
    </form>
  )
}
