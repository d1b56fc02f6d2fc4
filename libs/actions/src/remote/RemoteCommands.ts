import type { Access } from "@countersign/access"
import type { Unavailable } from "@countersign/model"
import { Context, Effect } from "effect"
import type { Finisher } from "../Finish.js"
import { AtHand, makeAtHand } from "./AtHand.js"
import { type Claiming, type ClaimingServices, makeClaiming } from "./Claiming.js"
import type { RemoteOptions } from "./Declared.js"
import { makeReading, type Reading } from "./Reading.js"
import { makeReporting, type Reporting } from "./Reporting.js"

export interface RemoteCommandsShape extends Reporting {
  readonly claim: Claiming
  readonly get: Reading
}

/** The gate for commands that their callers run. HTTP and the in-process client are its doors. */
export class RemoteCommands extends Context.Tag("countersign/RemoteCommands")<RemoteCommands, RemoteCommandsShape>() {}

export const makeRemoteCommands = (
  options: RemoteOptions
): Effect.Effect<RemoteCommandsShape, Unavailable, ClaimingServices | Access | Finisher> =>
  Effect.map(Effect.all([makeClaiming(options), makeReporting, makeReading]), ([claim, reporting, get]) => ({
    claim,
    ...reporting,
    get
  })).pipe(Effect.provideServiceEffect(AtHand, Effect.sync(makeAtHand)))
