import type { Outline } from "@countersign/http/outline"
import type { RouteName } from "./Types.js"

/** The build puts it here. */
declare const OUTLINE: Outline

export const outline: Outline = OUTLINE

type Route = Outline["routes"][string]

export const routeOf = (name: RouteName): Route => outline.routes[name] as Route
