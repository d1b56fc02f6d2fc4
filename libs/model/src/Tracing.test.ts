import { Effect, Exit, Tracer } from "effect"
import { expect, it } from "vitest"
import { NotFound } from "./Errors.js"
import { traced } from "./Tracing.js"

const hostsTracer = Tracer.make({ ...Effect.runSync(Effect.tracer) })

it.each<[string, Effect.Effect<unknown, unknown>, Exit.Exit<unknown, unknown>]>([
  ["a result", Effect.succeed("secret"), Exit.void],
  ["a refusal", Effect.fail(new NotFound({ message: "secret" })), Exit.fail("NOT_FOUND")],
  ["an error", Effect.fail(new Error("secret")), Exit.fail("ERROR")],
  ["a defect", Effect.die("secret"), Exit.fail("ERROR")]
])("gives %s to the caller, and none of its text to the span", async (_, effect, recorded) => {
  const spans: Array<{ status: unknown }> = []
  const noteSpan = Effect.tap(Effect.currentSpan, (span) => spans.push(span))
  const exit = await Effect.runPromiseExit(
    Effect.zipRight(noteSpan, effect).pipe(traced("Service.method"), Effect.withTracer(hostsTracer))
  )
  expect(String(exit) + (Exit.isFailure(exit) ? String(exit.cause) : "")).toContain("secret")
  expect(spans).toMatchObject([{ name: "Service.method", status: { _tag: "Ended" } }])
  expect((spans[0]!.status as { exit: unknown }).exit).toEqual(recorded)
})
