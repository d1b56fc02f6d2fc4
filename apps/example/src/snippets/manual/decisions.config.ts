import { defineConfig } from "countersign"

export default defineConfig({
  publicUrl: "https://countersign.example.com",
  notifications: [
    {
      url: process.env.WORKFLOW_WEBHOOK_URL as string,
      events: ["approval.approved", "approval.denied", "approval.cancelled", "approval.superseded", "approval.expired"]
    }
  ]
})
