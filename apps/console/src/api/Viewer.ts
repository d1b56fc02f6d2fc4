import { type Context, createContext } from "preact"
import { useContext } from "preact/hooks"
import { routeOf } from "./Outline.js"
import type { Me, RouteName } from "./Types.js"

export const Viewer: Context<Me> = createContext(undefined as unknown as Me)

export const useViewer = (): Me => useContext(Viewer)

/** Whether to offer what a route does. The server checks for itself. */
export const may = ({ actorType, organizationId, scopes }: Me, name: RouteName): boolean => {
  const { needs } = routeOf(name)
  if (needs === null) return true
  if (needs.everyOrganization && organizationId !== "default") return false
  return actorType === "staff" && needs.anyOf.some((scope) => scopes.includes(scope))
}

export const useMay = (name: RouteName): boolean => may(useViewer(), name)
