import { fileURLToPath } from "node:url"
import type { Outline } from "@countersign/http/outline"
import { defineConfig, runnerImport } from "vite"

const fromRoot = (path: string): string => fileURLToPath(new URL(`../../${path}`, import.meta.url))

const { module } = await runnerImport<{ outline: Outline }>(fromRoot("libs/http/src/Outline.ts"), {
  resolve: {
    alias: {
      "@countersign/model/shapes": fromRoot("libs/model/src/Shapes.ts"),
      "@countersign/access/operations": fromRoot("libs/access/src/Operations.ts")
    }
  }
})

export default defineConfig({
  // Relative, so that the page works under any prefix.
  base: "./",
  logLevel: "warn",
  resolve: { alias: { "@countersign/model/plain": fromRoot("libs/model/src/Plain.ts") } },
  define: { OUTLINE: JSON.stringify(module.outline) },
  build: {
    outDir: fromRoot("dist/console"),
    emptyOutDir: true,
    // The content security policy allows no data: URL.
    assetsInlineLimit: 0,
    modulePreload: false
  }
})
