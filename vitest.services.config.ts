import { defineConfig } from "vitest/config"
import unit from "./vitest.config.js"

export default defineConfig({
  ...unit,
  test: {
    ...unit.test,
    include: ["{apps,libs}/**/*.services.ts"],
    globalSetup: ["libs/testing/src/globalSetup.ts", "libs/testing/src/servicesSetup.ts"]
  }
})
