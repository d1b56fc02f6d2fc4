import { writeFile } from "node:fs/promises"
import { errorText, inert, InvalidConfig } from "@countersign/model"
import { defaultConfigPath } from "@countersign/runtime"
import { Effect, Predicate } from "effect"
import { command, type Leaf } from "../Commands.js"

const starter = `import { defineConfig, defineTool, jsonLinesFile } from "countersign"
import { Effect, Schema } from "effect"

// A call is held until a person approves this exact input, and then runs once.
export const refundOrder = defineTool({
  name: "refund_order",
  description: "Refund an order, in whole or in part.",
  input: Schema.Struct({ orderId: Schema.String, cents: Schema.Int.pipe(Schema.positive()) }),
  action: {
    name: "order.refund",
    targetType: "order",
    commandTargetField: "orderId",
    risk: "high",
    approval: "required"
  },
  // Call your payment provider here.
  handler: ({ orderId, cents }) => Effect.succeed({ orderId, refundedCents: cents })
})

export default defineConfig({
  tools: [refundOrder],
  exporters: [{ name: "audit-file", sink: jsonLinesFile("exports/ledger.jsonl") }]
})
`

const nextSteps = `Next:
  countersign dev   serve its tool and the console, and run its exporter

It imports countersign and effect, so run that in a project that has installed them.

Then replace refund_order with a tool of your own, and give the configuration to your application:
Countersign.layer({ config }). Keep .countersign and exports out of version control.`

export const init: Leaf = command({
  name: "init",
  summary: "Write a starter effect.config.ts. It never overwrites one.",
  parameters: {},
  run: (_, { config: path = defaultConfigPath }) =>
    Effect.tryPromise({
      try: () => writeFile(path, starter, { flag: "wx" }),
      catch: (error) =>
        new InvalidConfig({
          message:
            Predicate.hasProperty(error, "code") && error.code === "EEXIST"
              ? `${path} already exists, and was left as it is. Use --config to write another file.`
              : `Cannot write ${path}: ${errorText(error)}`
        })
    }).pipe(Effect.as({ json: { path }, text: `Wrote ${inert(path)}.\n\n${nextSteps}` }))
})
