import { it } from "@effect/vitest"
import { Effect, Fiber, Option, TestClock } from "effect"
import { expect } from "vitest"
import { slowFailures } from "./FailedSignIns.js"

// With no room to hold one, a failure past the limit is told at once.
const counting = (limits) => {
  const slow = slowFailures({ mostHeld: 0, ...limits })
  return (...addresses: Array<string | undefined>) =>
    Effect.map(Effect.forEach(addresses, slow), (all) => all.map((each) => each === "free"))
}

it.effect("counts each address or IPv6 network by itself, and forgives with time", () =>
  Effect.gen(function* () {
    const free = counting({ perMinute: 2 })
    expect(yield* free("192.0.2.1", "::ffff:192.0.2.1", "192.0.2.1", "192.0.2.2")).toEqual([true, true, false, true])
    const six = ["2001:db8::1", "2001:db8:0:0:1:2:3:4", "2001:db8::9%eth0", "2001:db8:0:1::1"]
    expect(yield* free(...six)).toEqual([true, true, false, true])
    yield* TestClock.adjust("30 seconds")
    expect(yield* free("192.0.2.1", "192.0.2.1")).toEqual([true, false])
  })
)

it.effect("keeps a bounded number of addresses, and lets the rest share a count until there is room", () =>
  Effect.gen(function* () {
    const free = counting({ perMinute: 1, mostAddresses: 2 })
    expect(yield* free("a", "b", "c", "d", "a", undefined)).toEqual([true, true, true, false, false, false])
    yield* TestClock.adjust("61 seconds")
    expect(yield* free("d", "e")).toEqual([true, true])
  })
)

it.effect("holds a bounded number, and frees the place of one that hangs up", () =>
  Effect.gen(function* () {
    const fail = slowFailures({ perMinute: 1, mostHeld: 2 })("a")
    yield* fail
    const [first, second] = [yield* Effect.fork(fail), yield* Effect.fork(fail)]
    yield* TestClock.adjust("1999 millis")
    expect([yield* fail, yield* Fiber.poll(first)]).toEqual(["crowded", Option.none()])
    yield* Fiber.interrupt(second)
    const third = yield* Effect.fork(fail)
    yield* TestClock.adjust("2 seconds")
    expect(yield* Fiber.joinAll([first, third])).toEqual(["held", "held"])
  })
)
