import { countShipped } from "./count.js"
import { ship } from "./ship.js"

export const POST = async (): Promise<Response> => Response.json([await ship("ord_1"), await countShipped()])
