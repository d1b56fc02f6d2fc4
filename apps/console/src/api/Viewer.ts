import { type Context, createContext } from "preact"
import { useContext } from "preact/hooks"
import { routeOf } from "./Outline.js"
import type { Me, RouteName } from "./Types.js"

export const Viewer: Context<Me> = createContext(undefined as unknown as Me)

export const useViewer = (): Me => useContext(Viewer)

/** What a sign-in lacks for a route, in words that follow "it needs". The server checks for itself. */
export const lackFor = ({ actorType, organizationId, scopes }: Me, name: RouteName): string | undefined => {
  const { needs } = routeOf(name)
  if (needs === null) return undefined
  const lacks = [
    !needs.anyOf.some((scope) => scopes.includes(scope)) && `the scope ${needs.anyOf.join(" or ")}`,
    actorType !== "staff" && "the actor type staff",
    needs.everyOrganization && organizationId !== "default" && "to be in the default organization"
  ]
  return lacks.filter(Boolean).join(", and ") || undefined
}

/** Whether to offer what a route does. */
export const may = (me: Me, name: RouteName): boolean => lackFor(me, name) === undefined

export const useMay = (name: RouteName): boolean => may(useViewer(), name)
