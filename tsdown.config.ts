import { builtinModules } from "node:module"
import { createJiti } from "jiti"
import { esmExternalRequirePlugin } from "rolldown/plugins"
import { defineConfig, type UserConfig } from "tsdown"

type Plugin = NonNullable<UserConfig["plugins"]>

const common = { platform: "node", target: "node20", fixedExtension: false, logLevel: "warn" } as const

/**
 * The declaration bundler drops `type` from a name that passes through `export *`. A private schema would then seem
 * to be exported beside its type, and a program that used it would compile and not run.
 */
const markTypeExports: Plugin = {
  name: "mark-type-exports",
  generateBundle: (_, bundle) => {
    for (const [file, declarations] of Object.entries(bundle)) {
      const code = bundle[file.replace(/\.d\.ts$/, ".js")]
      if (declarations.type !== "chunk" || code?.type !== "chunk" || !code.isEntry || code === declarations) continue
      const marked = (name: string): string =>
        name.startsWith("type ") || code.exports.includes(name.replace(/.* as /, "")) ? name : `type ${name}`
      declarations.code = declarations.code.replace(
        /^export \{ (.*) \};$/m,
        (_, names: string) => `export { ${names.split(", ").map(marked).join(", ")} };`
      )
    }
  }
}

/** A module named `*.built.ts` reads this repository's files. It is run now, and only its values are shipped. */
const builtValues: Plugin = {
  name: "built-values",
  load: {
    filter: { id: /\.built\.ts$/ },
    handler: async (id) =>
      Object.entries(await createJiti(id, { interopDefault: false }).import<object>(id))
        .map(([name, value]) => `export const ${name} = ${JSON.stringify(value)}`)
        .join("\n")
  }
}

/**
 * graphile-worker looks for a configuration file through cosmiconfig, which requires TypeScript: an application's
 * bundler then fails for the lack of it, or carries all of it. We pass every option, so we ship a copy that looks for none.
 */
const noQueueConfig: Plugin = {
  name: "no-queue-config",
  load: {
    filter: { id: /node_modules.cosmiconfig.dist.index\.js$/ },
    handler: () => "exports.cosmiconfigSync = () => ({ search: () => null })"
  }
}

// No bundler could follow a `require` that we had to create.
const requiredAsImports = esmExternalRequirePlugin({ external: [...builtinModules, "pg"] })

/** graphile-worker prints a stack, in the middle of a JSON log, for an error that it also hands to our logger. */
const treeshake = { manualPureFunctions: ["console.trace"] }

export default defineConfig([
  {
    ...common,
    treeshake,
    entry: {
      index: "libs/runtime/src/index.ts",
      promises: "libs/runtime/src/promises.ts",
      mcp: "libs/runtime/src/mcp.ts",
      http: "libs/runtime/src/http.ts",
      client: "libs/client/src/public.ts",
      "ai-sdk": "libs/adapters/src/AiSdk.ts",
      "openai-agents": "libs/adapters/src/OpenAiAgents.ts",
      langgraph: "libs/adapters/src/LangGraph.ts",
      envelope: "libs/envelope/src/public.ts",
      proof: "libs/proof/src/public.ts",
      testing: "libs/runtime/src/testing.ts",
      cli: "apps/cli/src/launch.ts",
      "cli-shared": "apps/cli/src/main.ts",
      worker: "apps/worker/src/main.ts"
    },
    dts: true,
    deps: { alwaysBundle: ["graphile-worker"], onlyBundle: false },
    plugins: [builtValues, noQueueConfig, requiredAsImports, markTypeExports]
  },
  {
    ...common,
    treeshake,
    entry: { "cli-bundled": "apps/cli/src/main.ts" },
    dts: false,
    plugins: [builtValues, noQueueConfig, requiredAsImports],
    deps: {
      alwaysBundle: [/^effect(\/|$)/, /^@effect\//, "@opentelemetry/api", "canonicalize", "graphile-worker", "uuid"],
      onlyBundle: false
    }
  },
  // The hook runs before each of an agent's tool calls, and Node's loader of ES modules would add an eighth to its time.
  ...[{ cli: "apps/cli/src/launch.ts" }, { hook: "apps/cli/src/hook.ts" }].map((entry): UserConfig => ({
    ...common,
    entry,
    format: "cjs",
    plugins: builtValues,
    dts: false
  }))
])
