import { ToolActionPolicyGate } from "@countersign/actions"
import { BackgroundWorker } from "@countersign/jobs"
import { Identifier, inert } from "@countersign/model"
import { type Address, asService, loadConfig, loadServer, Port } from "@countersign/runtime"
import { Effect } from "effect"
import { command, type Common, type Leaf } from "../Commands.js"
import type { Failure } from "../Failure.js"
import { flag } from "../Flags.js"
import { evenIfUnread, write } from "../Output.js"

const parameters = {
  host: flag("host", "ADDRESS", "The default is serve.host, or 127.0.0.1.", Identifier),
  port: flag("port", "N", "The default is serve.port, or 7420. With 0, the system picks one.", Port, (text) =>
    /^\d+$/.test(text) ? Number(text) : Number.NaN
  )
}

const howToConnect = (url: string, scopes: ReadonlyArray<string>): string => `
Make a token in another terminal, in this folder:

  TOKEN=$(npx countersign tokens create --for agent:dev${scopes.length > 0 ? ` --scopes '${inert(scopes.join(","))}'` : ""})

Give an MCP client the URL ${url}/mcp and the header "Authorization: Bearer $TOKEN", or try:

  curl -H "Authorization: Bearer $TOKEN" ${url}/v1/tools

The worker is running too. Press Ctrl-C to stop.
`

const run =
  (withWorker: boolean) =>
  (address: Address, { config: path, json }: Common): Effect.Effect<never, Failure> =>
    Effect.gen(function* () {
      const config = yield* loadConfig(path)
      const { CountersignHttp } = yield* Effect.promise(loadServer)
      return yield* Effect.gen(function* () {
        // The worker starts first so that it stops last, after the calls in flight.
        const work = withWorker ? yield* Effect.forkScoped((yield* BackgroundWorker).run) : Effect.never
        const url = yield* (yield* CountersignHttp).listen(address)
        yield* Effect.addFinalizer(() => Effect.log("Stopping once the calls in flight have finished."))
        const scopes = [...new Set((yield* ToolActionPolicyGate).actions.flatMap((action) => action.scopes))]
        const text = `Serving ${url}/v1 and ${url}/mcp\n${withWorker ? howToConnect(url, scopes) : ""}`
        yield* evenIfUnread(write(json ? `${JSON.stringify({ url })}\n` : text))
        return yield* work
      }).pipe(Effect.scoped, Effect.provide(CountersignHttp.layer({ config })))
    }).pipe(asService(withWorker ? "dev" : "serve"))

const details = "On SIGINT or SIGTERM it fails its readiness check, lets the calls in flight finish, and exits with 0."

export const serve: Leaf = command({
  name: "serve",
  summary: "Serve the HTTP API and MCP. Run a worker beside it.",
  parameters,
  details,
  run: run(false)
})

export const dev: Leaf = command({
  name: "dev",
  summary: "Serve and work in one process, and say how to connect.",
  parameters,
  details,
  run: run(true)
})
