// A browser imports this folder, so from the other libraries it takes only types and the model's shapes.
import type { scopes } from "@countersign/access"
import type { RequestContext } from "@countersign/model"
import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint"
import * as HttpApiMiddleware from "@effect/platform/HttpApiMiddleware"
import * as HttpApiSecurity from "@effect/platform/HttpApiSecurity"
import * as OpenApi from "@effect/platform/OpenApi"
import { Context, Schema } from "effect"
import { Problem } from "./Problem.js"

export type Scope = (typeof scopes)[keyof typeof scopes]

export type Access =
  | "anonymous"
  /** Any caller, since the route tells nothing of the ledger. */
  | "authenticated"
  /** Each tool declares its own scopes, and the gate checks them and records its refusals. */
  | "gate"
  /** A caller who is bound to a control session, for that session only. */
  | "session"
  /** One of these scopes. With `orRequester`, the principal who asked for the approval in the path needs none. */
  | {
      readonly anyOf: readonly [Scope, ...ReadonlyArray<Scope>]
      readonly orRequester?: true
      /** The route is about the whole installation, so only the default organization may use it. */
      readonly everyOrganization?: true
    }

export interface Terms {
  readonly access: Access
  readonly summary: string
  /** Sending it twice does it twice, so an `Idempotency-Key` is refused rather than seeming to protect it. */
  readonly repeats?: true
}

/** The server does not start with a route that lacks this annotation. */
export class RouteTerms extends Context.Tag("countersign/RouteTerms")<RouteTerms, Terms>() {}

export class CurrentCaller extends Context.Tag("countersign/CurrentCaller")<
  CurrentCaller,
  { readonly context: RequestContext; readonly organizationId: string }
>() {}

/** Holds each route to its terms before any of its input is read. */
export class Authorization extends HttpApiMiddleware.Tag<Authorization>()("countersign/Authorization", {
  provides: CurrentCaller,
  failure: Problem,
  security: { bearer: HttpApiSecurity.bearer }
}) {}

const describe = (access: Access): string =>
  typeof access === "string"
    ? {
        anonymous: "Needs no token.",
        authenticated: "Needs a token.",
        gate: "Needs the scopes that the tool declares.",
        session: "Needs a token that is bound to a control session."
      }[access]
    : `Needs the scope ${access.anyOf.join(" or ")}${access.orRequester ? ", unless the caller is the requester" : ""}${access.everyOrganization ? ", in the default organization" : ""}.`

export const route = <const Name extends string, Method extends "GET" | "POST" | "PUT">(
  name: Name,
  method: Method,
  path: `/${string}`,
  terms: Terms
): HttpApiEndpoint.HttpApiEndpoint<Name, Method> =>
  HttpApiEndpoint.make(method)(name, path)
    .annotate(RouteTerms, terms)
    .annotate(OpenApi.Summary, terms.summary)
    .annotate(OpenApi.Description, describe(terms.access))

export const needs = (...anyOf: readonly [Scope, ...ReadonlyArray<Scope>]): Exclude<Access, string> => ({ anyOf })

/** A body or a query. An unknown field is refused, since a misspelt one would otherwise be lost. */
export const input = <Fields extends Schema.Struct.Fields>(fields: Fields): Schema.Struct<Fields> =>
  Schema.Struct(fields).annotations({ parseOptions: { onExcessProperty: "error" } })
