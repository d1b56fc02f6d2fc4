import { Either } from "effect"
import { expect, it } from "vitest"
import { decoder } from "./Decode.js"
import { isUuid, newId } from "./Ids.js"
import { Cursor, encodeCursor } from "./Page.js"

const decode = decoder(Cursor(isUuid), "cursor")
const position = { time: "2026-01-02T03:04:05.678901Z", id: newId() }

it("carries a position to the microsecond", () => {
  expect(decode(encodeCursor(position))).toEqual(Either.right(position))
})

it.each([
  ["text", "next"],
  ["a cut cursor", encodeCursor(position).slice(0, -2)],
  ["a cursor with more after it", `${encodeCursor(position)}!`],
  ["another list's cursor", encodeCursor({ ...position, id: "apr_1" })],
  ["a day that does not exist", encodeCursor({ ...position, time: "2026-02-30T00:00:00.000000Z" })]
])("refuses %s", (_, cursor) => {
  expect(decode(cursor)).toMatchObject({ left: { message: "cursor is not one that this list returned." } })
})
