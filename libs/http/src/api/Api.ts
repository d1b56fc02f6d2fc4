import * as HttpApi from "@effect/platform/HttpApi"
import * as HttpApiSchema from "@effect/platform/HttpApiSchema"
import * as OpenApi from "@effect/platform/OpenApi"
import { Record, Schema, Struct } from "effect"
import { about } from "./About.js"
import { activity } from "./Activity.js"
import { approvals } from "./Approvals.js"
import { commands } from "./Commands.js"
import { delegations } from "./Delegations.js"
import { entries } from "./Entries.js"
import { envelopes } from "./Envelopes.js"
import { exporters } from "./Exporters.js"
import { health } from "./Health.js"
import { inbox } from "./Inbox.js"
import { jobs } from "./Jobs.js"
import { names } from "./Names.js"
import { outcomes } from "./Outcomes.js"
import { Problem, problemStatuses, problemType } from "./Problem.js"
import { proofs } from "./Proofs.js"
import { reports } from "./Reports.js"
import { reversals } from "./Reversals.js"
import { signIn, welcome } from "./SignIn.js"
import { status } from "./Status.js"
import { tail } from "./Tail.js"
import { tools } from "./Tools.js"

/** A typed client picks the schema of an error by its status. */
const AnyProblem = Schema.Union(
  ...problemStatuses.map((status) => Problem.annotations(HttpApiSchema.annotations({ status })))
)

const problems = {
  description: "A problem. Its code says what to do next.",
  content: { [problemType]: { schema: { $ref: "#/components/schemas/Problem" } } }
}

/** Says once for each route that it may answer with a problem, and drops the library's own error, which is never sent. */
const withProblems = (document: Record<string, unknown>): Record<string, unknown> => {
  const { paths, components } = document as unknown as OpenApi.OpenAPISpec
  const answers = (operation: OpenApi.OpenAPISpecOperation): object => ({
    ...operation,
    responses: { ...Record.filter(operation.responses, (_, status) => Number(status) < 400), default: problems }
  })
  return {
    ...document,
    paths: Record.map(paths, (path) => Record.map(path as Record<string, OpenApi.OpenAPISpecOperation>, answers)),
    components: {
      ...components,
      schemas: Struct.omit(components.schemas, "HttpApiDecodeError", "Issue", "PropertyKey")
    }
  }
}

/** Effect gives every unknown value the same `$id`, and no two schemas of a document may share one. */
const withoutIds = (document: Record<string, unknown>): Record<string, unknown> =>
  JSON.parse(JSON.stringify(document), (key, value: unknown) =>
    key === "$id" && typeof value === "string" ? undefined : value
  ) as Record<string, unknown>

export const api = HttpApi.make("countersign")
  .add(entries)
  .add(activity)
  .add(tools)
  .add(commands)
  .add(approvals)
  .add(inbox)
  .add(delegations)
  .add(reversals)
  .add(outcomes)
  .add(envelopes)
  .add(proofs)
  .add(reports)
  .add(tail)
  .add(jobs)
  .add(exporters)
  .add(status)
  .add(signIn)
  .add(welcome)
  .add(names)
  .add(about)
  .add(health)
  .addError(AnyProblem)
  .prefix("/v1")
  .annotate(HttpApi.AdditionalSchemas, [Problem])
  .annotateContext(
    OpenApi.annotations({
      title: "Countersign",
      version: "1",
      description: "Every scope but action-ledger:record and action-ledger:delegate also needs the actor type staff.",
      transform: (document) => withoutIds(withProblems(document))
    })
  )
