// `countersign/client`. It runs wherever `fetch` does.
import { clientOver } from "./Client.js"
import { type Connection, httpTransport } from "./Http.js"
import type { Client, Persistence } from "./Types.js"

export { CountersignError } from "./CountersignError.js"
export type { ApprovalRequest, CallOptions, Claim, Client, Command, Outlook, RunOptions } from "./Types.js"

export interface ClientOptions extends Connection, Persistence {}

/** A client of `countersign serve`. It connects to nothing until it is used. */
export const createClient = (options: ClientOptions = {}): Client => clientOver(httpTransport(options), options)
