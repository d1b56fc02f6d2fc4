import { fileURLToPath } from "node:url"
import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config"
import tsconfig from "./tsconfig.base.json" with { type: "json" }

const alias = Object.entries(tsconfig.compilerOptions.paths).map(([name, [path]]) => ({
  find: new RegExp(`^${name}$`),
  replacement: fileURLToPath(new URL(path, import.meta.url))
}))

const postgres = "libs/testing/src/globalSetup.ts"
const setupFiles = ["libs/testing/src/fileSetup.ts"]

/** `X.NAME.test.ts` belongs to the project NAME, and any other test file to `main`. */
const projects = {
  slow: { globalSetup: [postgres], setupFiles },
  services: { globalSetup: [postgres, "libs/testing/src/servicesSetup.ts"] },
  browser: { globalSetup: [postgres], expect: { poll: { timeout: 20_000 } } },
  agents: { globalSetup: [postgres] },
  peer: { globalSetup: [postgres], setupFiles },
  conformance: {},
  package: { globalSetup: [postgres], testTimeout: 300_000, hookTimeout: 600_000 },
  upgrade: { globalSetup: [postgres], hookTimeout: 600_000 }
}

const filesOf = (name: string): string => `{apps,libs}/**/*.${name}.test.ts`

const project = (name: string, test: TestProjectInlineConfiguration["test"]): TestProjectInlineConfiguration => ({
  extends: true,
  test: { name, include: [filesOf(name)], ...test }
})

export default defineConfig({
  resolve: { alias },
  test: {
    exclude: ["**/node_modules"],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
    // Importing Effect takes longer than most files take to run.
    isolate: false,
    projects: [
      project("main", {
        include: ["{apps,libs}/**/*.test.ts"],
        exclude: Object.keys(projects).map(filesOf),
        globalSetup: [postgres],
        setupFiles
      }),
      ...Object.entries(projects).map(([name, test]) => project(name, test))
    ]
  }
})
