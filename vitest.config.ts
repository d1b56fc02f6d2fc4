import { fileURLToPath } from "node:url"
import { defineConfig } from "vitest/config"
import tsconfig from "./tsconfig.base.json" with { type: "json" }

export const alias = Object.entries(tsconfig.compilerOptions.paths).map(([name, [path]]) => ({
  find: new RegExp(`^${name}$`),
  replacement: fileURLToPath(new URL(path, import.meta.url))
}))

export default defineConfig({
  resolve: { alias },
  test: {
    include: ["{apps,libs}/**/*.test.ts"],
    exclude: ["**/node_modules", "**/*.slow.test.ts"],
    globalSetup: ["libs/testing/src/globalSetup.ts"],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
    // Importing Effect takes longer than most files take to run.
    isolate: false
  }
})
