// Rules from a file, which a running process follows.
import { isUtf8 } from "node:buffer"
import { readFile, stat } from "node:fs/promises"
import { resolve } from "node:path"
import { setTimeout } from "node:timers/promises"
import { ActiveRules } from "@countersign/actions"
import { errorText, InvalidConfig, type Unavailable } from "@countersign/model"
import { readRules, type RulesData, type RuleSet } from "@countersign/rules"
import { metrics, type ObservableResult } from "@opentelemetry/api"
import { Clock, Duration, Effect, Either, type Scope } from "effect"

/** The path of a rules file, or what such a file holds. */
export type RulesSetting = string | RulesData

const lookMillis = 500
const reminder = Duration.toMillis("1 minute")

/** The most that a rules file may hold is far less. This only keeps a wrong path from filling the memory. */
const mostBytes = 8 * 1024 * 1024

export const readRulesText = (file: string, path = file): Effect.Effect<string, InvalidConfig> =>
  Effect.tryPromise({
    try: async () => {
      const found = await stat(path)
      if (!found.isFile()) throw new Error("it is not a regular file.")
      if (found.size > mostBytes) throw new Error("it is far larger than a rules file may be.")
      const bytes = await readFile(path)
      if (!isUtf8(bytes)) throw new Error("it is not in UTF-8. Save it in that encoding.")
      return bytes.toString()
    },
    catch: (error) =>
      new InvalidConfig({
        message: `${file}: ${Object(error).code === "ENOENT" ? "there is no such file." : errorText(error)}`
      })
  })

/** Reads rules as `useRules` would, and records nothing. */
export const checkRules = (source: RulesSetting): Effect.Effect<RuleSet, InvalidConfig> =>
  typeof source === "string"
    ? Effect.flatMap(readRulesText(source), (text) => readRules({ file: source, text }))
    : readRules({ data: source })

export interface RulesFollower {
  /** Looks at the file once, and takes its rules if they have changed. */
  readonly look: Effect.Effect<void>
  /** Whether the rules in use are not the file's, because those could not be taken. */
  readonly isStale: () => boolean
}

/**
 * Activates the file's rules, or fails. The file is read by its path each time: a watch is lost when an editor renames
 * over it or a link to it is swapped, and some file systems have none.
 */
export const openRulesFile = (
  deployment: string,
  file: string
): Effect.Effect<RulesFollower, InvalidConfig | Unavailable, ActiveRules> =>
  Effect.gen(function* () {
    const rules = yield* ActiveRules
    const read = readRulesText(file, resolve(file))
    const take = (text: string) =>
      Effect.tap(readRules({ file, text }), (ruleSet) => rules.activate(deployment, ruleSet))

    let inUse = yield* read
    let { version } = yield* take(inUse)
    let lastSeen: string | undefined = inUse
    let trouble: Readonly<{ text: string | undefined; error: InvalidConfig | Unavailable; toldAt: number }> | undefined

    const complain = (text: string | undefined, error: InvalidConfig | Unavailable): Effect.Effect<void> =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        if (trouble?.error.message === error.message && now - trouble.toldAt < reminder) {
          trouble = { text, error, toldAt: trouble.toldAt }
          return Effect.void
        }
        trouble = { text, error, toldAt: now }
        return Effect.logError(`The rules in ${file} are not in use, and version ${version} still is. ${error.message}`)
      })

    const look = Effect.gen(function* () {
      const seen = yield* Effect.either(read)
      const [text, before] = [Either.getOrUndefined(seen), lastSeen]
      lastSeen = text
      // The first half of a file can be valid and lack a deny, so a change counts once it has been seen twice.
      if (text !== before || (text === inUse && trouble === undefined)) return
      if (Either.isLeft(seen)) return yield* complain(text, seen.left)
      // An outage is tried again. The same text would only give the same problems.
      if (trouble?.error._tag === "InvalidConfig" && trouble.text === text) return yield* complain(text, trouble.error)
      const taken = yield* Effect.either(take(seen.right))
      if (Either.isLeft(taken)) return yield* complain(text, taken.left)
      inUse = seen.right
      version = taken.right.version
      trouble = undefined
      yield* Effect.logInfo(`The rules in ${file} are in use, as version ${version}.`)
    })

    return { look, isStale: () => trouble !== undefined }
  })

const reportStale = ({ isStale }: RulesFollower): Effect.Effect<void, never, Scope.Scope> =>
  Effect.suspend(() => {
    const description = "1 while the rules file cannot be taken, so that older rules are in use."
    const gauge = metrics.getMeter("countersign").createObservableGauge("countersign.rules.stale", { description })
    const observe = (result: ObservableResult): void => result.observe(isStale() ? 1 : 0)
    gauge.addCallback(observe)
    return Effect.addFinalizer(() => Effect.sync(() => gauge.removeCallback(observe)))
  })

/** It does not keep a script from ending. */
const pause = Effect.promise((signal) => setTimeout(lookMillis, undefined, { ref: false, signal }))

/** Puts rules to use in this process. A file is followed until the scope closes. */
export const useRules = (
  deployment: string,
  source: RulesSetting
): Effect.Effect<void, InvalidConfig | Unavailable, ActiveRules | Scope.Scope> =>
  Effect.gen(function* () {
    if (typeof source !== "string") return yield* (yield* ActiveRules).activate(deployment, yield* checkRules(source))
    const follower = yield* openRulesFile(deployment, source)
    yield* reportStale(follower)
    yield* pause.pipe(
      Effect.zipRight(follower.look),
      Effect.catchAllDefect((defect) => Effect.logError(`${source} could not be looked at. ${errorText(defect)}`)),
      Effect.forever,
      Effect.interruptible,
      Effect.forkScoped
    )
  })
