import { Predicate } from "effect"

export class NotInstalled extends Error {}

/**
 * Loads a package that no bundler can carry, because it has native code or reads files beside itself. The name is
 * hidden from them, so a bundle that never needs the package builds and runs without it.
 */
export const importUnbundled = async <Module>(name: string): Promise<Module> => {
  try {
    return await import(/* webpackIgnore: true */ /* turbopackIgnore: true */ /* @vite-ignore */ name)
  } catch (cause) {
    if (!Predicate.hasProperty(cause, "code") || cause.code !== "ERR_MODULE_NOT_FOUND") throw cause
    throw new NotInstalled(
      `The package ${name} cannot be bundled, and is not installed beside this program. Install it there. ` +
        "Only the embedded database and locks on local files need it: with a Postgres server in DATABASE_URL, and no " +
        "file sink or file store, a bundle runs alone.",
      { cause }
    )
  }
}
