import {
  advance,
  type Advanced,
  Callers,
  fold,
  Journal,
  type Loaded,
  retryOnConflict,
  streamOf
} from "@countersign/ledger"
import {
  addDuration,
  AuthorizationDenied,
  authorOf,
  type Caller,
  Cursor,
  decoder,
  defaultOrganization,
  Identifier,
  type InvalidInput,
  maybe,
  NotFound,
  type Page,
  pageFields,
  Principal,
  PrincipalType,
  type RequestContext,
  sha256,
  DurationUpTo,
  type Timestamp,
  traced,
  Unauthenticated,
  type Unavailable
} from "@countersign/model"
import { Database, equalities, keyset, parameters, selectList, toPage } from "@countersign/sql"
import { Context, Effect, Layer, Schema } from "effect"
import { Access } from "./Access.js"
import {
  contextFor,
  type Event,
  idOfSecret,
  isTokenId,
  matches,
  mint,
  type StoredToken,
  type Token,
  TokenRow,
  tokens,
  view
} from "./Token.js"

export const TokenInput = Schema.Struct({
  principal: Principal,
  name: maybe(Identifier),
  /** The staff tools and routes are for `staff`. */
  actorType: maybe(Identifier),
  /** The default is none, or under a delegation all of its scopes. */
  scopes: maybe(Schema.Array(Identifier).pipe(Schema.maxItems(100))),
  /** The default is 30 days. */
  lifetime: maybe(DurationUpTo("366 days")),
  delegationId: maybe(Identifier),
  envelopeSession: maybe(Schema.Struct({ workerSession: Identifier, task: Identifier }))
})
export type TokenInput = typeof TokenInput.Encoded

const filters = { principalType: maybe(PrincipalType), principalId: maybe(Identifier) }

export const TokenQuery = Schema.Struct({ ...filters, ...pageFields, cursor: maybe(Cursor(isTokenId)) })
export type TokenQuery = typeof TokenQuery.Encoded

type ChangeError = AuthorizationDenied | InvalidInput | Unavailable

export interface TokenServiceShape {
  /** For operators: it can speak for any principal of the caller's organization. The secret is returned only here. */
  readonly create: (
    context: RequestContext,
    input: TokenInput
  ) => Effect.Effect<Token & { readonly secret: string }, ChangeError>
  /** Takes effect from the token's next request on. */
  readonly revoke: (
    context: RequestContext,
    input: { readonly tokenId: string }
  ) => Effect.Effect<Token, ChangeError | NotFound>
  readonly list: (query?: TokenQuery) => Effect.Effect<Page<Token>, InvalidInput | Unavailable>
  /** The request context that a secret stands for. */
  readonly authenticate: (secret: string) => Effect.Effect<RequestContext, Unauthenticated | Unavailable>
}

/** Bearer tokens for callers who must not hold the database's credentials. Every change is an entry. */
export class TokenService extends Context.Tag("countersign/TokenService")<TokenService, TokenServiceShape>() {}

const decodeInput = decoder(TokenInput, "token")
const decodeRevoke = decoder(Schema.Struct({ tokenId: Identifier }), "input")
const decodeQuery = decoder(TokenQuery, "query")
const decodeRow = Schema.decodeUnknownSync(TokenRow)

const record = (loaded: Loaded<StoredToken>, caller: Caller, event: Event): Advanced<StoredToken> => {
  const { principalType, principalId } = event._tag === "Created" ? event.token : (loaded.state as StoredToken)
  const verb = event._tag.toLowerCase()
  return advance(tokens, loaded, [
    {
      ...authorOf(caller),
      actionName: `countersign.token.${verb}`,
      actionKind: event._tag === "Created" ? "create" : "update",
      summary: `Token for ${principalType}:${principalId} ${verb}`,
      targetType: "token",
      targetId: loaded.id,
      event
    }
  ])
}

const make = Effect.gen(function* () {
  const database = yield* Database
  const journal = yield* Journal
  const callers = yield* Callers
  const access = yield* Access

  const load = (id: string): Effect.Effect<Loaded<StoredToken>, Unavailable> =>
    Effect.map(journal.read(streamOf(tokens, id)), (history) => fold(tokens, id, history))

  return TokenService.of({
    create: (context, input) =>
      access
        .perform("tokens.create", context, input, (caller) =>
          Effect.gen(function* () {
            if (caller.delegation !== null || caller.session !== null) {
              const message =
                "A caller under a delegation or a control session cannot create tokens, which would outreach it."
              return yield* new AuthorizationDenied({ reason: "ExceedsParent", message })
            }
            const { principal, ...asked } = yield* decodeInput(input)
            const { id, secret } = mint()
            const stream = yield* load(id)
            const token = {
              id,
              organizationId: caller.actor.organizationId,
              name: asked.name ?? null,
              principalType: principal.type,
              principalId: principal.id,
              actorType: asked.actorType ?? null,
              scopes: asked.scopes ?? (asked.delegationId ? null : []),
              delegationId: asked.delegationId ?? null,
              envelopeSession: asked.envelopeSession ?? null,
              createdAt: stream.now,
              expiresAt: addDuration(stream.now, asked.lifetime ?? "30 days")
            }
            // A token whose delegation does not hold would be refused on every call, so say so now.
            yield* callers.admit(contextFor({ ...token, revokedAt: null }))
            const change = record(stream, caller, { _tag: "Created", token, secretHash: sha256(secret) })
            yield* journal.commit(change)
            return { ...view(change.next.state as StoredToken, stream.now), secret }
          }).pipe(retryOnConflict)
        )
        .pipe(traced("TokenService.create")),

    revoke: (context, input) =>
      access
        .perform("tokens.revoke", context, input, (caller) =>
          Effect.gen(function* () {
            const stream = yield* load((yield* decodeRevoke(input)).tokenId)
            if (stream.state?.organizationId !== caller.actor.organizationId) {
              // The id is left out, in case it is the secret that was pasted.
              return yield* new NotFound({
                message: "There is no such token in this organization. Its id starts with tok_."
              })
            }
            if (stream.state.revokedAt !== null) return view(stream.state, stream.now)
            const change = record(stream, caller, { _tag: "Revoked", at: stream.now })
            yield* journal.commit(change)
            return view(change.next.state as StoredToken, stream.now)
          }).pipe(retryOnConflict)
        )
        .pipe(traced("TokenService.revoke")),

    list: (input = {}) =>
      Effect.gen(function* () {
        const query = yield* decodeQuery(input)
        const { bind, values } = parameters()
        const conditions = [
          `t.organization_id = ${bind(query.organizationId ?? defaultOrganization)}`,
          ...equalities(bind, "t", filters, query)
        ]
        const rows = yield* database.query<{ now: Timestamp }>(
          `select countersign.rfc3339(statement_timestamp()) as now, ${selectList("t", Object.keys(TokenRow.fields))}
           from countersign.tokens as t where ${conditions.join(" and ")} ${keyset(bind, "t.created_at", "t.id", query)}`,
          values
        )
        const found = rows.map((row) => view(decodeRow(row), row.now))
        return toPage(found, query, ({ createdAt, id }) => ({ time: createdAt, id }))
      }).pipe(traced("TokenService.list")),

    authenticate: (secret) =>
      Effect.gen(function* () {
        const id = idOfSecret(secret)
        const stream = id === undefined ? undefined : yield* load(id)
        if (stream?.state === undefined || !matches(stream.state, secret)) {
          return yield* new Unauthenticated({ message: "The token is not valid." })
        }
        const { status } = view(stream.state, stream.now)
        if (status === "active") return contextFor(stream.state)
        return yield* new Unauthenticated({ message: `The token is ${status}. Ask an operator for a new one.` })
      })
  })
})

export const tokensLayer: Layer.Layer<TokenService, never, Database | Journal | Callers | Access> = Layer.effect(
  TokenService,
  make
)
