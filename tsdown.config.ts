import { defineConfig, type UserConfig } from "tsdown"

const common = { platform: "node", target: "node20", fixedExtension: false, logLevel: "warn" } as const

/**
 * The declaration bundler drops `type` from a name that passes through `export *`. A private schema would then seem
 * to be exported beside its type, and a program that used it would compile and not run.
 */
const markTypeExports: NonNullable<UserConfig["plugins"]> = {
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

export default defineConfig([
  {
    ...common,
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
    plugins: markTypeExports,
    copy: ["migrations"]
  },
  {
    ...common,
    entry: { "cli-bundled": "apps/cli/src/main.ts" },
    dts: false,
    deps: {
      alwaysBundle: [/^effect(\/|$)/, /^@effect\//, "@opentelemetry/api", "canonicalize", "uuid"],
      onlyBundle: false
    }
  },
  // The hook runs before each of an agent's tool calls, and Node's loader of ES modules would add an eighth to its time.
  ...[{ cli: "apps/cli/src/launch.ts" }, { hook: "apps/cli/src/hook.ts" }].map((entry): UserConfig => ({
    ...common,
    entry,
    format: "cjs",
    dts: false
  }))
])
