import type { VNode } from "preact"
import { usePersonsName } from "../api/People.js"
import { links } from "../Place.js"
import { Text } from "./Text.js"

/** A target. One of the type `user` is the application's own, so it never gets the name of someone who signed in. */
export const Name = ({ type, id }: { type: string; id: string }): VNode => (
  <span class="name">
    <span class="muted">
      <Text of={type} />
    </span>{" "}
    <Text of={id} />
  </span>
)

interface PrincipalProps {
  readonly type: string
  readonly id: string
  /** Leave the type out. */
  readonly short?: boolean
}

/** Whoever acts. People can choose their names, so a name never takes the place of the id. */
export const Principal = ({ type, id, short = false }: PrincipalProps): VNode => {
  const name = usePersonsName({ type, id })
  if (name === null) return short ? <Text of={id} /> : <Name type={type} id={id} />
  return (
    // A narrow column cuts the id short.
    <span class="name" title={`${type} ${id}`}>
      <Text of={name} />{" "}
      <span class="muted">
        (<Text of={id} />)
      </span>
    </span>
  )
}

/** Where only people can be meant, as among voters. */
export const People = ({ ids }: { ids: ReadonlyArray<string> }): VNode => (
  <>{ids.map((id, at) => [at > 0 && ", ", <Principal key={id} type="user" id={id} short />])}</>
)

export const PrincipalLink = ({ type, id }: { type: string; id: string }): VNode => (
  <a href={links.entriesWith({ principalType: type, principalId: id })}>
    <Principal type={type} id={id} />
  </a>
)

export const TargetLink = ({ of }: { of: { targetType: string; targetId: string } }): VNode => (
  <a href={links.timeline(of)}>
    <Name type={of.targetType} id={of.targetId} />
  </a>
)

/** One click selects all of it, to paste into a search or another system. */
export const Id = ({ of }: { of: string }): VNode => (
  <code class="id">
    <Text of={of} />
  </code>
)
