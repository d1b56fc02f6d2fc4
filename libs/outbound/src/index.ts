export * from "./Bucket.js"
export type { BucketCredentials } from "./Credentials.js"
export * from "./Send.js"
export { type Webhook, webhook, type WebhookOptions } from "./Webhook.js"
