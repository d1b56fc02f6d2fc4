// `countersign/proof`. Each function returns what was proved, or throws NotProved.
import { Either, identity } from "effect"
import { type LogCheckpoint, openCheckpoint } from "./Checkpoint.js"
import {
  checkBundle,
  checkConsistency,
  type Trust,
  trustedKeys,
  type VerifiedBundle,
  type VerifiedConsistency
} from "./Evidence.js"
import { checkExport, type ExportBytes, type VerifiedExport } from "./Export.js"
import type { Proved } from "./NotProved.js"

export type { Bundle, ConsistencyProof } from "./Evidence.js"
export { NotProved } from "./NotProved.js"
export type { LogCheckpoint, Trust, VerifiedBundle, VerifiedConsistency, VerifiedExport }

const orThrow = <A>(proved: Proved<A>): A => Either.getOrThrowWith(proved, identity)

/** That one of the keys signed this checkpoint. */
export const verifyCheckpoint = (
  checkpoint: string,
  trust: { readonly keys: NonNullable<Trust["keys"]> }
): LogCheckpoint =>
  orThrow(openCheckpoint(checkpoint, orThrow(trustedKeys({ keys: trust.keys ?? [] })), "The checkpoint")).summary

/** That each entry of a parsed bundle is in the log. It does not show that none was left out. */
export const verifyBundle = (bundle: unknown, trust: Trust): VerifiedBundle =>
  orThrow(checkBundle(bundle, { ...trust }))

/** That the newer checkpoint's log is the older one's, with only entries added. */
export const verifyConsistency = (proof: unknown, trust: Trust): VerifiedConsistency =>
  orThrow(checkConsistency(proof, { ...trust }))

/** That an unfiltered JSON Lines export, such as a file's read stream, begins with exactly the checkpoint's entries. */
export const verifyExport = async (
  bytes: ExportBytes,
  trust: Trust & { readonly checkpoint: string }
): Promise<VerifiedExport> => orThrow(await checkExport(bytes, trust))
