import { writeFile } from "node:fs/promises"
import { errorText, inert, InvalidConfig } from "@countersign/model"
import { defaultConfigPath } from "@countersign/runtime"
import { Effect, Predicate } from "effect"
import { command, type Leaf } from "../Commands.js"
import { usualRulesFile } from "../RulesSource.js"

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
  rules: "${usualRulesFile}",
  exporters: [{ name: "audit-file", sink: jsonLinesFile("exports/ledger.jsonl") }]
})
`

const starterRules = `# yaml-language-server: $schema=./node_modules/countersign/rules.schema.json
#
# Rules allow, hold or deny a call by what it says. Deny beats hold, hold beats allow, and order never matters.
# After a change, run: countersign rules check && countersign rules test

actions:
  # What approvers read beside the exact command.
  - name: order.refund
    summary: "Refund {{ money(input.cents, 'EUR') }} of order {{ input.orderId }}"

rules:
  # A condition is written in CEL. It sees input, action, target, principal, organization and now.
  - name: large-refunds
    action: order.refund
    when: input.cents > 100000
    then: hold
    policy: { quorum: 2 }

  - name: huge-refunds
    action: order.refund
    when: input.cents > 5000000
    then: deny
    message: Ask the finance team to make this refund.

  # To let small refunds run without a person, up to a total each day, give the tool
  # approval: "conditional" and take the # off these two rules.
  #
  # - name: small-refunds
  #   action: order.refund
  #   when: input.cents <= 10000
  #   then: allow
  #
  # - name: daily-total
  #   action: order.refund
  #   limit: { sum: input.cents, per: principal.id, within: 24h, max: 50000 }
  #   then: hold

tests:
  - name: a large refund needs two people
    action: order.refund
    input: { orderId: ord_1, cents: 150000 }
    expect: hold
    quorum: 2

  - name: a huge refund is denied
    action: order.refund
    input: { orderId: ord_1, cents: 9000000 }
    expect: deny
    rule: huge-refunds
`

const nextSteps = `Next:
  countersign dev          serve its tool and the console, and run its exporter
  countersign rules test   run the cases in ${usualRulesFile}

The configuration imports countersign and effect, so run those in a project that has installed them.

Then replace refund_order with a tool of your own, and give the configuration to your application:
Countersign.layer({ config }). Keep .countersign and exports out of version control.`

/** False where the file is there already. */
const create = (path: string, text: string): Effect.Effect<boolean, InvalidConfig> =>
  Effect.tryPromise({ try: () => writeFile(path, text, { flag: "wx" }), catch: (error) => error }).pipe(
    Effect.as(true),
    Effect.catchAll((error) =>
      Predicate.hasProperty(error, "code") && error.code === "EEXIST"
        ? Effect.succeed(false)
        : new InvalidConfig({ message: `Cannot write ${path}: ${errorText(error)}` })
    )
  )

export const init: Leaf = command({
  name: "init",
  summary: `Write a starter effect.config.ts and ${usualRulesFile}. It never overwrites either.`,
  parameters: {},
  run: (_, { config: path = defaultConfigPath }) =>
    Effect.gen(function* () {
      if (!(yield* create(path, starter))) {
        const message = `${path} already exists, and was left as it is. Use --config to write another file.`
        return yield* new InvalidConfig({ message })
      }
      const rules = (yield* create(usualRulesFile, starterRules)) ? usualRulesFile : null
      const wrote = `Wrote ${inert(path)}${rules ? ` and ${rules}` : `, and left ${usualRulesFile} as it is`}.`
      return { json: { path, rules }, text: `${wrote}\n\n${nextSteps}` }
    })
})
