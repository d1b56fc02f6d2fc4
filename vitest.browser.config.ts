import { defineConfig } from "vitest/config"
import unit from "./vitest.config.js"

export default defineConfig({
  ...unit,
  test: { ...unit.test, include: ["apps/**/*.browser.ts"], expect: { poll: { timeout: 20_000 } } }
})
