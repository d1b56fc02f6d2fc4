import { defineConfig } from "countersign"

// Add each name by which clients reach the server, such as your ingress's.
export default defineConfig({ serve: { allowedHosts: ["countersign"] } })
