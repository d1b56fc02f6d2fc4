import { expect, it } from "vitest"
import { changesIn } from "./Channels.js"

it("reads channels past strings and comments", () => {
  expect(changesIn(`select '; listen a', $x$; listen b$x$; -- listen c\n LISTEN /* d */ "E""e"; unlisten F`)).toEqual([
    { listen: true, channel: 'E"e' },
    { listen: false, channel: "f" }
  ])
})
