import { defineConfig } from "tsdown"

const common = { platform: "node", target: "node20", fixedExtension: false, logLevel: "warn" } as const

export default defineConfig([
  {
    ...common,
    entry: {
      index: "libs/runtime/src/index.ts",
      promises: "libs/runtime/src/promises.ts",
      mcp: "libs/runtime/src/mcp.ts",
      http: "libs/runtime/src/http.ts",
      envelope: "libs/envelope/src/public.ts",
      proof: "libs/proof/src/public.ts",
      cli: "apps/cli/src/launch.ts",
      "cli-shared": "apps/cli/src/main.ts",
      worker: "apps/worker/src/main.ts"
    },
    dts: true,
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
  }
])
