import { EntryFilter } from "@countersign/ledger"
import { decoder, Identifier, InvalidInput, pageFields, Principal, PrincipalType, Summary } from "@countersign/model"
import { choicesOf, respeller } from "@countersign/runtime"
import * as HelpDoc from "@effect/cli/HelpDoc"
import * as Options from "@effect/cli/Options"
import * as ValidationError from "@effect/cli/ValidationError"
import { Effect, Either, identity, Option, Record, Schema, String as Strings, Struct } from "effect"
import { describe } from "./Docs.js"
import { parseDuration } from "./Durations.js"

export type Flag<A> = Options.Options<A | undefined>

export const toggle = (name: string, about: string): Options.Options<boolean> =>
  Options.withDescription(Options.boolean(name), about)

const valued = <A>(
  name: string,
  placeholder: string,
  about: string,
  parse: (text: string) => Either.Either<A, InvalidInput>
): Flag<A> =>
  Options.text(name).pipe(
    Options.withPseudoName(placeholder),
    Options.withDescription(about),
    Options.mapEffect((text) =>
      Effect.mapError(parse(text), ({ message }) => ValidationError.invalidValue(HelpDoc.p(message)))
    ),
    Options.optional,
    Options.map(Option.getOrUndefined)
  )

/** A flag whose value, once `read` has converted it, must be one that `schema` takes. */
export const flag = <A, I>(
  name: string,
  placeholder: string,
  about: string,
  schema: Schema.Schema<A, I>,
  read: (text: string) => unknown = identity
): Flag<I> =>
  valued(name, placeholder, about, (text) =>
    Either.flatMap(respeller(schema)(read(text)), (value) =>
      Either.mapBoth(decoder(schema, "it")(value), {
        onRight: () => value as I,
        onLeft: ({ field = "", message }) =>
          new InvalidInput({ message: `--${name}${message.slice(field.length).replaceAll(" or null", "")}` })
      })
    )
  )

type Field = Schema.optional<Schema.Schema.AnyNoContext>
type FlagsFor<Fields> = {
  readonly [K in keyof Fields]: Flag<Fields[K] extends Field ? Schema.Schema.Encoded<Fields[K]["from"]> : never>
}

const filterFlag = (field: string, schema: Schema.Schema.AnyNoContext): Flag<unknown> => {
  const name = Strings.snakeToKebab(Strings.camelToSnake(field))
  const choices = choicesOf(schema)
  if (choices.length === 0) return flag(name, "TEXT", "", schema)
  const takesSeveral = Either.isRight(Schema.decodeUnknownEither(schema)(choices))
  if (!takesSeveral) return flag(name, "NAME", choices.join(", "), schema)
  return flag(name, "NAME,...", choices.join(", "), schema, (text) =>
    // A single value stays one, so that a checkpoint's filter is the same as an exporter's with that value.
    text.includes(",") ? text.split(",") : text
  )
}

/** A kebab-case flag for each optional field of a query. */
export const filterFlags = <Fields extends Readonly<Record<string, Field>>>(fields: Fields): FlagsFor<Fields> =>
  Record.map(fields, ({ from }: Field, field) => filterFlag(field, from)) as FlagsFor<Fields>

/** A bare date is midnight UTC. */
export const readTime = (text: string): string => (/^\d{4}-\d\d-\d\d$/.test(text) ? `${text}T00:00:00Z` : text)

const timeFlag = (name: "from" | "to", about: string): Flag<EntryFilter["from"]> =>
  flag(name, "TIME", about, EntryFilter.fields[name].from, readTime)

export const entryFilterFlags: FlagsFor<Omit<typeof EntryFilter.fields, "organizationId">> = {
  ...filterFlags(Struct.omit(EntryFilter.fields, "organizationId")),
  from: timeFlag("from", "At or after this time. A bare date is midnight UTC."),
  to: timeFlag("to", "Before this time.")
}

export const pageFlags = {
  limit: flag("limit", "N", "Rows in the page: 50 by default, 200 at most.", pageFields.limit.from, Number),
  cursor: flag("cursor", "CURSOR", "Continue from an earlier page.", Identifier),
  order: flag("order", "asc|desc", "Newest first by default.", pageFields.order.from)
} as const

export const principalFlag = (name: string, about: string): Flag<Principal> =>
  valued(name, "TYPE:ID", about, (text) => {
    const [type, ...id] = text.split(":")
    const message = `--${name} must be TYPE:ID, where TYPE is one of ${PrincipalType.literals.join(", ")}.`
    return Either.mapLeft(decoder(Principal, name)({ type, id: id.join(":") }), () => new InvalidInput({ message }))
  })

/** In milliseconds. How long is too long is for the service to say. */
export const durationFlag = (name: string, about: string): Flag<number> =>
  valued(name, "DURATION", about, (text) =>
    Either.fromNullable(
      parseDuration(text),
      () => new InvalidInput({ message: `--${name} must be a duration with a unit, such as 30m, 2h or "7 days".` })
    )
  )

export const scopesFlag = (about: string): Flag<ReadonlyArray<string>> =>
  flag("scopes", "SCOPE,...", about, Schema.Array(Identifier), (text) => text.split(",").map(Strings.trim))

export const commentFlag: Flag<string> = flag(
  "comment",
  "TEXT",
  "A reason. It is kept in the ledger for good.",
  Summary
)

export const required = <A>(optional: Flag<A>): Options.Options<NonNullable<A>> =>
  Options.mapEffect(optional, (value) => {
    const { names, placeholder } = describe(optional)
    return Either.fromNullable(value, () => ValidationError.missingValue(HelpDoc.p(`Give ${names[0]} ${placeholder}.`)))
  })

/** Every command takes these. */
export const commonFlags = {
  json: toggle("json", "Print one JSON document."),
  organizationId: Options.withAlias(flag("org", "ID", "The organization to work in.", Identifier), "organization-id"),
  operator: principalFlag("as", "In whose name to act. For an operator, the default is user:<OS user>."),
  config: flag(
    "config",
    "FILE",
    "The configuration, where one is used. The default is ./effect.config.ts.",
    Schema.NonEmptyString
  )
} as const
