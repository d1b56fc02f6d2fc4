import { defineConfig } from "tsdown"

export default defineConfig({
  entry: {
    index: "libs/runtime/src/index.ts",
    promises: "libs/runtime/src/promises.ts",
    envelope: "libs/envelope/src/public.ts",
    cli: "apps/cli/src/main.ts",
    worker: "apps/worker/src/main.ts"
  },
  platform: "node",
  target: "node20",
  dts: true,
  fixedExtension: false,
  copy: ["migrations"],
  logLevel: "warn"
})
