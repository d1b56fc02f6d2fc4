import { defineConfig } from "countersign"

export default defineConfig({
  publicUrl: "https://countersign.example.com",
  notifications: [{ url: process.env.SLACK_WEBHOOK_URL as string, format: "slack" }]
})
