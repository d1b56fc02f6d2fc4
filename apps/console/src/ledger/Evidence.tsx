import { useMutation, useQuery } from "@tanstack/preact-query"
import type { VNode } from "preact"
import { call, RequestFailed } from "../api/Client.js"
import { pace } from "../api/Queries.js"
import type { Answer, Query } from "../api/Types.js"
import { Badge } from "../ui/Badges.js"
import { Icon } from "../ui/Icon.js"
import { Card } from "../ui/Layout.js"
import { Failure, Loaded, Notice } from "../ui/States.js"
import { counted } from "../ui/Words.js"

type Bundle = Answer<"proofs.bundle">

const save = (name: string, bundle: Bundle): void => {
  const href = URL.createObjectURL(new Blob([`${JSON.stringify(bundle)}\n`], { type: "application/json" }))
  Object.assign(document.createElement("a"), { href, download: `${name}.bundle.json` }).click()
  setTimeout(() => URL.revokeObjectURL(href), 60_000)
}

export const DownloadEvidence = ({ of, name }: { of: Query<"proofs.bundle">; name: string }): VNode => {
  const { mutate, isPending, error, data } = useMutation({
    mutationFn: () => call("proofs.bundle", { query: of }),
    onSuccess: (bundle) => save(name, bundle)
  })
  return (
    <div class="download">
      <button aria-disabled={isPending} onClick={() => isPending || mutate()}>
        <Icon name="download" /> Download evidence
      </button>
      {error && <Failure error={error} />}
      {!!data?.unsealed && (
        <Notice tone="waiting">The file leaves out {counted(data.unsealed, "entry", "entries")} not yet sealed.</Notice>
      )}
    </div>
  )
}

const bundleIfSealed = (entryId: string): Promise<Bundle | null> =>
  call("proofs.bundle", { query: { entryId } }).catch((error: unknown) => {
    if (error instanceof RequestFailed && error.reason === "Unsealed") return null
    throw error
  })

const Sealed = ({ id, bundle: { checkpoint, entries } }: { id: string; bundle: Bundle }): VNode => {
  // A checkpoint's second line is its size, and each signature is a line that starts with a dash.
  const size = Number(checkpoint.split("\n")[1])
  const signed = /^— /m.test(checkpoint)
  return (
    <>
      <p>
        It is number {((entries[0]?.index ?? 0) + 1).toLocaleString()} of {counted(size, "entry", "entries")} under{" "}
        {signed ? "a signed" : "an unsigned"} checkpoint.
      </p>
      <DownloadEvidence of={{ entryId: id }} name={id} />
      <small>
        This is the server's word. Check the file yourself with <code>countersign verify --bundle</code>.
      </small>
    </>
  )
}

export const Seal = ({ id }: { id: string }): VNode => {
  const seal = useQuery({
    queryKey: ["seal", id],
    queryFn: () => bundleIfSealed(id),
    refetchInterval: ({ state }) => state.data === null && pace.live
  })
  const badge = seal.data ? <Badge tone="good">Sealed</Badge> : <Badge tone="waiting">Not sealed yet</Badge>
  return (
    <Card title="Evidence" aside={seal.data !== undefined && !seal.error && badge}>
      <Loaded query={seal}>
        {(bundle) =>
          bundle ? <Sealed id={id} bundle={bundle} /> : <p>A running worker seals each entry within seconds.</p>
        }
      </Loaded>
    </Card>
  )
}
