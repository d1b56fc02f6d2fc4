import { Duration } from "effect"

export interface Defaults {
  readonly version: string
  readonly kind: string
  readonly policyAuthority: string
  readonly maxClockSkew: Duration.Duration
  readonly lifetime: Duration.Duration
  readonly issuerRoles: ReadonlyArray<string>
}

export const defaults: Defaults = Object.freeze({
  version: "1",
  kind: "scope.correction",
  policyAuthority: "herd.control.v1",
  maxClockSkew: Duration.minutes(2),
  lifetime: Duration.minutes(15),
  issuerRoles: Object.freeze(["orchestrator", "coordinator", "auditor"])
})

/** In bytes: a header field's in UTF-8, the others' as written on the wire. */
export const envelopeLimits: Readonly<Record<"envelope" | "headerField" | "allowlist", number>> = Object.freeze({
  envelope: 1024 * 1024,
  headerField: 512,
  allowlist: 32 * 1024
})

export const maxUint64: bigint = 2n ** 64n - 1n
export const maxInt64: bigint = 2n ** 63n - 1n
export const minInt64: bigint = -(2n ** 63n)
