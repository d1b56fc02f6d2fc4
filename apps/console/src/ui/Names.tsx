import type { VNode } from "preact"
import { links } from "../Place.js"
import { Text } from "./Text.js"

/** A principal or a target. */
export const Name = ({ type, id }: { type: string; id: string }): VNode => (
  <span class="name">
    <span class="muted">
      <Text of={type} />
    </span>{" "}
    <Text of={id} />
  </span>
)

export const PrincipalLink = ({ type, id }: { type: string; id: string }): VNode => (
  <a href={links.entriesWith({ principalType: type, principalId: id })}>
    <Name type={type} id={id} />
  </a>
)

export const TargetLink = ({ of }: { of: { targetType: string; targetId: string } }): VNode => (
  <a href={links.timeline(of)}>
    <Name type={of.targetType} id={of.targetId} />
  </a>
)
