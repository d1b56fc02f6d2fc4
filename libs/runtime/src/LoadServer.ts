import type * as Server from "./Server.js"

/** Commands that do not serve start without it. */
export const loadServer = (): Promise<typeof Server> => import("./Server.js")
