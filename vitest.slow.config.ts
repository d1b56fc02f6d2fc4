import { defineConfig } from "vitest/config"
import unit from "./vitest.config.js"

export default defineConfig({
  ...unit,
  test: { ...unit.test, include: ["{apps,libs}/**/*.slow.test.ts"], exclude: ["**/node_modules"] }
})
