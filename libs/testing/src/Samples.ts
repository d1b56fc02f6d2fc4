import type { EntryInput } from "@countersign/model"

/** The least that can be appended, with `more` laid over it. */
export const anEntry = (more: Partial<EntryInput> = {}): EntryInput => ({
  actionName: "booking.update",
  principalType: "user",
  principalId: "u1",
  targetType: "booking",
  targetId: "b1",
  ...more
})
