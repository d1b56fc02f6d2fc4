// A set of rules, once it has been read and checked, and what it finds in a call.
import type { ApprovalPolicy, Json, PartReason, Principal, Risk, SelectedAction } from "@countersign/model"
import type { Declared } from "./Declaration.js"

export type Then = "allow" | "hold" | "deny"

/** What a hold asks for, with every default filled in. */
export interface RulePolicy extends Omit<ApprovalPolicy, "name" | "version" | "also"> {
  /** It counts only where it is above the action's own. */
  readonly risk?: Risk
}

export interface Limit {
  /** An expression. Without it, calls are counted. */
  readonly sum?: string
  /** An expression. Without it, the whole organization has one total. */
  readonly per?: string
  /** Whether `per` reads the input, so that its value is contents and must not be stored as it is. */
  readonly perIsContents: boolean
  readonly withinMillis: number
  readonly max: number
}

export interface Rule {
  readonly name: string
  /** Names or patterns. */
  readonly actions: ReadonlyArray<string>
  /** The first words of commands. */
  readonly command?: ReadonlyArray<string>
  /** Patterns. */
  readonly path?: ReadonlyArray<string>
  /** An expression. */
  readonly when?: string
  readonly then: Then
  /** Only on a hold, and absent where the rule gives none. */
  readonly policy?: RulePolicy
  /** Never on an allow. */
  readonly limit?: Limit
  readonly message?: string
  /** It is recorded as it would have decided, and changes nothing. */
  readonly observe: boolean
}

/** What expressions see of a call. */
export interface Facts {
  /** Exactly what is fingerprinted. */
  readonly input: Json
  readonly action: Pick<SelectedAction, "name" | "version" | "kind" | "risk" | "tool">
  readonly target: Readonly<{ type: string; id: string }>
  readonly principal: Principal &
    Readonly<{ subtype: string | null; actorType: string | null; delegators: ReadonlyArray<Principal> }>
  readonly organization: string
  readonly now: Date
}

/** What a call would use of one limit. */
export interface Use {
  /** Finite, and not negative. It is 0 where the amount could not be evaluated. */
  readonly amount: number
  /** The value that is counted by, as text. It is empty for a limit without `per`. */
  readonly per: string
}

/** A part of a shell line that keeps it from being allowed. */
export interface PartFinding {
  /** Offsets in a line, or places in a list of words. */
  readonly start: number
  readonly end: number
  readonly why: PartReason
  readonly rule?: string
}

/** One rule's result for a call of one of its actions, as plain data. */
export interface Finding {
  /** A deny that only may match a line, depending on what that expands to, is here as a hold. */
  readonly rule: Rule
  /** Its condition, command and path all hold, as far as it has them. False where one failed. */
  readonly applies: boolean
  /** Why its condition, amount or key could not be evaluated. It may quote the rule, and never the input. */
  readonly failure?: string
  /** For a limit whose condition is not false, and whose key could be evaluated. */
  readonly use?: Use
  /** For a deny or a hold, the parts of a line that it matches. For an allow, those that no allow covers. */
  readonly parts?: ReadonlyArray<PartFinding>
}

export interface RuleSet {
  /** A digest of what the rules mean: neither their order, their layout, comments nor test cases change it. */
  readonly version: string
  /** In order of name. */
  readonly rules: ReadonlyArray<Rule>
  /** The rules and declared actions as canonical JSON, which reads back as the same set. */
  readonly text: string
  /** The rules for an action. */
  readonly rulesFor: (actionName: string) => ReadonlyArray<Rule>
  /** A finding for each of those. It does no I/O, its cost is bounded, and it never throws. */
  readonly evaluate: (facts: Facts) => ReadonlyArray<Finding>
  /** Undefined for an action that is not the hook's, and that no entry of `actions` matches. */
  readonly declared: (actionName: string) => Declared | undefined
  /** The summary of a declared action that has this name or matches it. */
  readonly summaryFor: (actionName: string) => Template | undefined
}

/** Undefined where an expression in it fails. Its cost is bounded, and it never throws. */
export type Template = (facts: Facts) => string | undefined
