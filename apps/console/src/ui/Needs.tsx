import type { VNode } from "preact"
import type { RouteName } from "../api/Types.js"
import { lackFor, useViewer } from "../api/Viewer.js"
import { Icon } from "./Icon.js"
import { Text } from "./Text.js"

/** Says why something is not offered. `to` completes "To …, your sign-in needs". */
export const Needs = ({ route, to }: { route: RouteName; to: string }): VNode | null => {
  const me = useViewer()
  const lack = lackFor(me, route)
  return lack === undefined ? null : (
    <small class="needs">
      <Icon name="lock" />
      <span>
        To {to}, your sign-in needs {lack}. {me.scopesHint && <Text of={me.scopesHint} />}
      </span>
    </small>
  )
}
