/** Countersign's own scopes. All but `record` and `delegate` also need the actor type `staff`. */
export const scopes = {
  /** Entries, timelines, approvals, delegations and the tail. Never payload contents. */
  read: "action-ledger:read",
  /** Read the contents of any payload in the organization, with a reason and on the record. */
  payloads: "action-ledger:payloads",
  /** Request, approve and deny. */
  approve: "action-ledger:approve",
  /** Append entries, and record reversals, in one's own name. */
  record: "action-ledger:record",
  /** Append entries in the name of another principal. */
  recordOnBehalf: "action-ledger:record-on-behalf",
  /** Grant and revoke delegations. */
  delegate: "action-ledger:delegate",
  /** Resolve unknown outcomes, unblock control sessions, take authority away, erase, and operate jobs and exporters. */
  operate: "action-ledger:operate",
  /** Open control sessions, issue their envelopes, and correct their workers. */
  control: "action-ledger:control"
} as const

export type Scope = (typeof scopes)[keyof typeof scopes]

export const staff = "staff"
