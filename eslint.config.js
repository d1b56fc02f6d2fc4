import nx from "@nx/eslint-plugin"
import { defineConfig } from "eslint/config"
import reactHooks from "eslint-plugin-react-hooks"
import tseslint from "typescript-eslint"

// A library may import only the libraries before it.
const order = [
  "model",
  "client",
  "hook",
  "adapters",
  "files",
  "outbound",
  "envelope",
  "proof",
  "rules",
  "sql",
  "ledger",
  "access",
  "payloads",
  "approvals",
  "sessions",
  "actions",
  "commands",
  "history",
  "import",
  "export",
  "sealing",
  "recovery",
  "reports",
  "tools",
  "jobs",
  "slack",
  "http",
  "runtime"
].map((name) => `lib:${name}`)

const boundaries = (options) => ({
  "@nx/enforce-module-boundaries": [
    "error",
    {
      depConstraints: [
        ...order.map((sourceTag, at) => ({ sourceTag, onlyDependOnLibsWithTags: order.slice(0, at) })),
        { sourceTag: "lib:testing", onlyDependOnLibsWithTags: [...order, "lib:testing"] },
        { sourceTag: "app:product", onlyDependOnLibsWithTags: order },
        {
          sourceTag: "app:bench",
          onlyDependOnLibsWithTags: ["lib:runtime", "lib:client", "lib:envelope", "lib:proof", "lib:testing"]
        },
        { sourceTag: "app:chaos", onlyDependOnLibsWithTags: ["lib:runtime", "lib:client", "lib:testing"] },
        { sourceTag: "app:console", onlyDependOnLibsWithTags: ["lib:http", "lib:model"] },
        {
          sourceTag: "app:public",
          onlyDependOnLibsWithTags: ["lib:runtime", "lib:client", "lib:adapters", "lib:envelope", "lib:proof"]
        }
      ],
      ...options
    }
  ]
})

const tests = ["**/*.test.ts", "**/*.fixture.ts"]

export default defineConfig(
  { ignores: ["dist", ".nx", ".countersign", "clients/python"] },
  tseslint.configs.strict,
  {
    plugins: { "@nx": nx },
    rules: {
      "@typescript-eslint/consistent-type-imports": ["error", { fixStyle: "inline-type-imports" }],
      "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }],
      // Effect<void> and Stream<void> are type arguments that this rule takes for mistakes.
      "@typescript-eslint/no-invalid-void-type": "off"
    }
  },
  {
    files: ["{apps,libs}/**/*.{ts,tsx}"],
    ignores: tests,
    rules: {
      ...boundaries({ ignoredCircularDependencies: [["testing", "*"]] }),
      "@typescript-eslint/explicit-module-boundary-types": "error",
      "no-restricted-properties": [
        "error",
        ...["runForEachWhile", "runForEachWhileScoped", "forEachWhile"].map((property) => ({
          property,
          message: "It keeps every element in memory until the stream ends. Use mapEffect and takeWhile."
        }))
      ]
    }
  },
  {
    // Its workload is the example's.
    files: ["apps/chaos/**/*.ts"],
    rules: boundaries({ ignoredCircularDependencies: [["testing", "*"]], allow: ["../../example/src/office/*"] })
  },
  {
    files: tests,
    rules: {
      ...boundaries({
        allow: ["@countersign/testing", "@countersign/testing/*", "countersign", "countersign/*"]
      }),
      "@typescript-eslint/no-non-null-assertion": "off"
    }
  },
  {
    files: ["apps/console/src/**/*.{ts,tsx}"],
    ignores: tests,
    plugins: { "react-hooks": reactHooks },
    rules: {
      "react-hooks/rules-of-hooks": "error",
      "react-hooks/exhaustive-deps": "error",
      "no-restricted-imports": [
        "error",
        {
          patterns: [
            {
              regex: "^(@countersign/(?!model/plain$)|@?effect|node:)",
              allowTypeImports: true,
              message: "The page takes only types, and model/plain."
            }
          ]
        }
      ]
    }
  },
  {
    files: ["apps/{example,bench,chaos}/**/*.ts", "effect.config.ts"],
    ignores: tests,
    rules: {
      "no-restricted-imports": [
        "error",
        {
          patterns: [
            { regex: "^@countersign/(?!testing/postgres$)", message: "Use the published package, as its users must." }
          ]
        }
      ]
    }
  }
)
