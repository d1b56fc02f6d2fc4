import { type Readable, Writable } from "node:stream"
import type { ApprovalService } from "@countersign/approvals"
import type { InvalidInput, Refusal, RequestContext } from "@countersign/model"
import type { Server } from "@modelcontextprotocol/server"
import { Deferred, Effect, Exit, type Scope, Stream } from "effect"
import { type McpOptions, serverFactory } from "./Binding.js"
import { boundedLines, messageBytes } from "./BoundedLines.js"

export interface McpStdioOptions extends McpOptions {
  /** Evaluated for each request, so that revoking a token takes effect at once. */
  readonly context: Effect.Effect<RequestContext, Refusal>
  readonly stdin?: Readable | undefined
  /** The default is `reserveStdout`. */
  readonly stdout?: Writable | undefined
}

/** The process's stdout, for the protocol alone. Whatever else is written there, as by `console.log`, goes to stderr. */
export const reserveStdout: Effect.Effect<Writable, never, Scope.Scope> = Effect.acquireRelease(
  Effect.sync(() => {
    const write = process.stdout.write.bind(process.stdout)
    process.stdout.write = process.stderr.write.bind(process.stderr)
    return write
  }),
  (write) => Effect.sync(() => (process.stdout.write = write))
).pipe(Effect.map((write) => new Writable({ write: (chunk: Buffer, _, done) => void write(chunk, done) })))

/** Serves one client, and ends when it closes stdin. It fails at a line past a limit that it cannot answer. */
export const serveMcpStdio = (options: McpStdioOptions): Effect.Effect<void, InvalidInput, ApprovalService> =>
  Effect.gen(function* () {
    const { source, context } = options
    const stdout = options.stdout ?? (yield* reserveStdout)
    const { serveStdio, StdioServerTransport } = yield* Effect.promise(
      () => import("@modelcontextprotocol/server/stdio")
    )
    const serverFor = yield* serverFactory(options)
    const closed = yield* Deferred.make<void, InvalidInput>()
    const stdin = yield* boundedLines(options.stdin ?? process.stdin, stdout, (error) =>
      Deferred.unsafeDone(closed, Exit.fail(error))
    )
    // `serveStdio` takes `onclose` for itself.
    class Transport extends StdioServerTransport {
      override close(): Promise<void> {
        return super.close().finally(() => Deferred.unsafeDone(closed, Exit.void))
      }
    }

    // A server that only answered a client's probe is replaced by the one that stays.
    let server: Server | undefined
    yield* Effect.acquireRelease(
      Effect.sync(() =>
        serveStdio(() => (server = serverFor({ context, recheck: context })), {
          transport: new Transport(stdin, stdout, { maxBufferSize: 2 * messageBytes })
        })
      ),
      (connection) => Effect.promise(() => connection.close())
    )
    const announce = Effect.ignore(Effect.tryPromise(async () => server?.sendToolListChanged()))
    yield* Effect.forkScoped(Stream.runForEach(source.changes, () => announce))
    yield* closed
  }).pipe(Effect.scoped)
