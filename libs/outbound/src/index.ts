export * from "./Bucket.js"
export * from "./Send.js"
export { type Webhook, webhook, type WebhookOptions } from "./Webhook.js"
