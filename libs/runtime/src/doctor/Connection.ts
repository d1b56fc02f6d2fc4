// How this process reaches a Postgres server, and as whom.
import type { Socket } from "node:net"
import { TLSSocket } from "node:tls"
import type { Unavailable } from "@countersign/model"
import { type DatabaseService, sslModeOf } from "@countersign/sql"
import { Effect } from "effect"
import { withEnvironment } from "../Services.js"
import { failed, ok, type Verdict, warning } from "./Finding.js"

type Check = (database: DatabaseService) => Effect.Effect<Verdict, unknown>

export interface Transport {
  /** Undefined for a Unix socket. */
  readonly address: string | undefined
  /** Null without TLS. */
  readonly protocol: string | null
  readonly mode: string
}

const verifyFully = "Put sslmode=verify-full in DATABASE_URL, with sslrootcert=FILE for a private CA."

export const judgeTransport = ({ address, protocol, mode }: Transport): Verdict => {
  if (mode === "verify-full") return ok(`${protocol}, and the server's certificate and name are verified.`)
  if (address === undefined || /^(::1$|(::ffff:)?127\.)/.test(address)) {
    return ok(`${protocol ? `${protocol}, unverified` : "None"}, on a connection within this machine.`)
  }
  return warning(
    protocol
      ? `${protocol}, but sslmode=${mode} does not verify the server's name, so another could pose as it. ${verifyFully}`
      : `The connection to ${address} is not encrypted. ${verifyFully}`
  )
}

/** By the socket itself, since behind a pooler Postgres sees only the pooler's connection. */
export const checkTls: Check = ({ connectApart }) =>
  Effect.gen(function* () {
    const mode = yield* sslModeOf(withEnvironment({}).databaseUrl ?? "")
    const stream = (yield* connectApart).connection.stream as Socket
    const protocol = stream instanceof TLSSocket ? stream.getProtocol() : null
    return judgeTransport({ address: stream.remoteAddress, protocol, mode })
  }).pipe(Effect.scoped)

export const checkPooler: Check = ({ pooled, transaction, query }) =>
  pooled
    ? Effect.match(transaction(query("select")), {
        onSuccess: () => ok("A pooler, which carries transactions. Statements are not prepared, and the worker polls."),
        onFailure: ({ message }) => failed(`The pooler refuses a transaction. Put it in transaction mode. ${message}`)
      })
    : Effect.succeed(ok("None was found."))

interface Role {
  readonly name: string
  readonly isSuperuser: boolean
  readonly changesEntries: boolean
  readonly appends: boolean
}

export const checkRole: Check = ({ one }) =>
  Effect.map(
    one<Role>(
      `select current_user as name, current_setting('is_superuser')::boolean as "isSuperuser",
         pg_has_role(relowner, 'member') or has_table_privilege(oid, 'update, delete, truncate') as "changesEntries",
         has_table_privilege(oid, 'insert') and has_table_privilege('countersign.payloads', 'insert')
           and has_sequence_privilege('countersign.floor', 'usage') as appends
       from pg_class where oid = 'countersign.entries'::regclass`
    ),
    ({ name, isSuperuser, changesEntries, appends }) => {
      if (isSuperuser || changesEntries) {
        const power = isSuperuser ? "is a superuser" : "owns the entries or may change them"
        return warning(
          `${name} ${power}, and so could rewrite history. Make the roles with infra/roles.sql, run \`countersign migrate\` as countersign_owner, and run all else as countersign_app.`
        )
      }
      return appends
        ? ok(`${name} may append entries, and may not change them.`)
        : failed(
            `${name} may not append, so it can run no server, worker or tool. Use countersign_app, and run \`countersign migrate\` as the owner to restore its rights.`
          )
    }
  )

const toleratedMillis = 5000

/** The database read its clock at some time during the round trip, so only what lies outside that counts. */
export const checkClock = ({ one, now }: DatabaseService): Effect.Effect<Verdict, Unavailable> =>
  Effect.gen(function* () {
    const sent = now()
    const { millis } = yield* one<{ millis: number }>(
      "select (extract(epoch from clock_timestamp()) * 1000)::double precision as millis"
    )
    const [ahead, behind] = [sent - millis, millis - now()]
    if (Math.max(ahead, behind) <= toleratedMillis) return ok("This machine's is within 5 s of the database's.")
    const gap = `${Math.round(Math.max(ahead, behind) / 1000)} s ${ahead > 0 ? "ahead of" : "behind"}`
    return failed(
      `This machine's clock is ${gap} the database's, so they disagree on what has expired. Set both by NTP.`
    )
  })
