import type { RequestContext } from "countersign"

// In a real application, its own authentication builds these for each request.

export const agent: RequestContext = {
  callerType: "agent",
  agentId: "concierge",
  scopes: ["people:read", "people:write", "bookings:write", "invoices:read"]
}

export const manager: RequestContext = { userId: "maria", scopes: ["invoices:refund", "actions:reverse"] }

export const accountant: RequestContext = { userId: "noor", scopes: ["refunds:approve"] }

export const privacyOfficer: RequestContext = { userId: "priya", scopes: ["action-ledger:payloads"] }
