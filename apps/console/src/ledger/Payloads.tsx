import type { ComponentChildren, VNode } from "preact"
import { call } from "../api/Client.js"
import type { Entry } from "../api/Types.js"
import { useMay } from "../api/Viewer.js"
import { Card } from "../ui/Layout.js"
import { Needs } from "../ui/Needs.js"
import { Reveal } from "../ui/Reveal.js"
import { Text } from "../ui/Text.js"
import { Contents } from "../ui/Value.js"
import { inWords } from "../ui/Words.js"

interface PayloadsProps {
  readonly title: string
  readonly entry: Entry
  /** What to say of the entry, above its contents. */
  readonly children?: ComponentChildren
}

export const Payloads = ({ title, entry: { id, payloads }, children }: PayloadsProps): VNode | null => {
  const mayRead = useMay("entries.readPayloads")
  if (!payloads?.length) return null
  const kinds = payloads.map(({ payloadKind }) => inWords(payloadKind)).join(", ")
  return (
    <Card
      title={title}
      aside={
        <small>
          <Text of={kinds} />
        </small>
      }
    >
      {children}
      {mayRead ? (
        <Reveal
          read={(reasonCode) => call("entries.readPayloads", { path: { id }, body: { reasonCode } })}
          payloadsOf={({ data }) => data}
        >
          {({ data }) =>
            data.map((payload) => (
              <>
                {data.length > 1 && (
                  <h3>
                    <Text of={inWords(payload.reference.payloadKind)} />
                  </h3>
                )}
                <Contents of={payload} />
              </>
            ))
          }
        </Reveal>
      ) : (
        <Needs route="entries.readPayloads" to="read the contents" />
      )}
    </Card>
  )
}
