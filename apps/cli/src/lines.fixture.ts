import type { Entry } from "@countersign/model"

export const entry = (targetId: string | number, more: object = {}): object => ({
  actionName: "order.ship",
  principalType: "user",
  principalId: "ada",
  targetType: "order",
  targetId: String(targetId),
  ...more
})

export const numbered = (count: number): Array<object> => Array.from({ length: count }, (_, at) => entry(at))

export const toLines = (values: ReadonlyArray<object>): string =>
  values.map((value) => `${JSON.stringify(value)}\n`).join("")

export const fromLines = (text: string): Array<Entry> =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line) as Entry)

export const hostile = 'say "hi"\r\n\u001b[2J\u009b31m<script>\u202e\u200b'

/** Any control or invisible character but a line feed. */
export const live = /(?!\n)[\p{Cc}\p{Cf}]/u

export const patiently = { timeout: 60_000, interval: 100 }
