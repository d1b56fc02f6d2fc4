import type { Scope } from "./Scope.js"

/** A control message. Holding one proves nothing: only a session's decision makes it trusted. */
export interface Envelope {
  readonly version: string
  readonly id: string
  readonly kind: string
  readonly sequence: bigint
  readonly nonce: string
  readonly issuerRole: string
  readonly issuerSession: string
  readonly policyAuthority: string
  readonly targetTask: string
  readonly leaseGeneration: bigint
  readonly targetWorkerSession: string
  /** Unix seconds, as is `expiresAt`. */
  readonly issuedAt: bigint
  readonly expiresAt: bigint
  readonly body: string
  readonly scope: Scope | null
  readonly signature: string
}

/** The scope that an envelope puts in force. */
export const scopeOf = ({ scope, body }: Envelope): Scope =>
  scope ?? { packageAllowlist: [], exclusive: true, note: body }
