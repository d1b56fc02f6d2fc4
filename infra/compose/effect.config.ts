import { defineConfig } from "countersign"

export default defineConfig({ serve: { allowedHosts: ["server"] } })
