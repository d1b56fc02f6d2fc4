import { existsSync } from "node:fs"
import { resolve } from "node:path"
import { errorText, InvalidConfig } from "@countersign/model"
import { Effect } from "effect"
import { type CountersignConfig, resolveConfig } from "./Config.js"

export const defaultConfigPath = "effect.config.ts"

/** Loads and checks a configuration file. Only the default one may be absent. */
export const loadConfig = (path: string | undefined): Effect.Effect<CountersignConfig, InvalidConfig> =>
  Effect.gen(function* () {
    const name = path ?? defaultConfigPath
    const problem = (text: string): InvalidConfig => new InvalidConfig({ message: `${name}: ${text}` })
    if (!existsSync(name)) return path === undefined ? {} : yield* problem("there is no such file.")
    const config = yield* Effect.tryPromise({
      try: async () => {
        const { createJiti } = await import("jiti")
        const jiti = createJiti(import.meta.url, { interopDefault: false })
        return (await jiti.import<{ default?: CountersignConfig }>(resolve(name))).default
      },
      catch: (error) => problem(errorText(error))
    })
    if (config === undefined)
      return yield* problem("it has no default export. End it with `export default defineConfig({ … })`.")
    yield* Effect.mapError(resolveConfig(config), ({ message }) => problem(message))
    return config
  })
