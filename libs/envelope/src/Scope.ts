/** What a correction tells a worker. It can only take away: being on an allowlist grants nothing. */
export interface Scope {
  readonly packageAllowlist: ReadonlyArray<string>
  readonly exclusive: boolean
  readonly note: string
}

export type Bounds = Pick<Scope, "packageAllowlist" | "exclusive">

/** The order of the allowlist counts, as it does in the signature. */
export const equalScope = (a: Scope | null, b: Scope | null): boolean =>
  a === null || b === null
    ? a === b
    : a.exclusive === b.exclusive &&
      a.note === b.note &&
      a.packageAllowlist.length === b.packageAllowlist.length &&
      a.packageAllowlist.every((name, at) => name === b.packageAllowlist[at])

/** The packages that a worker has to keep to, or null for no limit. The protocol reads an empty list as none. */
export const confinement = (scope: Bounds | null): ReadonlyArray<string> | null =>
  scope?.exclusive && scope.packageAllowlist.length > 0 ? scope.packageAllowlist : null

/** Whether `next` lifts any limit that `current` sets. */
export const widens = (current: Bounds | null, next: Bounds): boolean => {
  if (!current?.exclusive) return false
  if (!next.exclusive) return true
  const [before, after] = [confinement(current), confinement(next)]
  if (before === null) return false
  const allowed = new Set(before)
  return after === null || after.some((name) => !allowed.has(name))
}

export const cloneScope = (scope: Scope | null): Scope | null =>
  scope && { packageAllowlist: [...scope.packageAllowlist], exclusive: scope.exclusive, note: scope.note }
