import { createHmac, randomBytes } from "node:crypto"
import { Unauthenticated, type Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Duration, Effect } from "effect"

type Kind = "session" | "link"

export const signInLifetime: Duration.Duration = Duration.days(7)
const lifetimes: Readonly<Record<Kind, Duration.Duration>> = { session: signInLifetime, link: Duration.hours(1) }

const ended: Readonly<Record<Kind, string>> = {
  session: "The session has ended. Sign in again.",
  link: "This sign-in link has been used or has expired. Sign in with a token."
}

/** The kind is in the derivation, so that a link's secret is no sign-in's. */
const derive = (kind: Kind, secret: string, use: "id" | "key"): Buffer =>
  createHmac("sha256", secret).update(`${kind} ${use}`).digest()

const idOf = (kind: Kind, secret: string): string => derive(kind, secret, "id").toString("hex")

const random = (): string => randomBytes(32).toString("base64url")

const jose = () => import("jose")

const linkPrefix = "csl_"

export const isLinkCode = (text: string): boolean => text.startsWith(linkPrefix)

/** A browser needs both halves. */
export interface SignInSecret {
  readonly cookie: string
  readonly key: string
}

const joined = ({ cookie, key }: SignInSecret): string => `${cookie}.${key}`

/**
 * Keeps an Authorization header for a browser, which then holds a secret in its place. It grants nothing by itself:
 * the header is authenticated on each request, so a sign-in ends with its token, whoever issued that.
 */
export class SignIns extends Effect.Service<SignIns>()("countersign/SignIns", {
  effect: Effect.map(Database, (database) => {
    const keep = (kind: Kind, secret: string, authorization: string): Effect.Effect<void, Unavailable> =>
      Effect.promise(async () =>
        new (await jose()).CompactEncrypt(Buffer.from(authorization))
          .setProtectedHeader({ alg: "dir", enc: "A256GCM" })
          .encrypt(derive(kind, secret, "key"))
      ).pipe(
        Effect.flatMap((credential) =>
          database.query(
            `with swept as (delete from countersign.sign_ins where expires_at <= statement_timestamp())
             insert into countersign.sign_ins values ($1, $2, statement_timestamp() + make_interval(secs => $3))`,
            [idOf(kind, secret), credential, Duration.toSeconds(lifetimes[kind])]
          )
        )
      )

    const recover = (kind: Kind, secret: string, query: string): Effect.Effect<string, Unauthenticated | Unavailable> =>
      Effect.gen(function* () {
        const [row] = yield* database.prepared<{ credential: string }>(query, [idOf(kind, secret)])
        if (row === undefined) return yield* new Unauthenticated({ message: ended[kind] })
        const { plaintext } = yield* Effect.promise(async () =>
          (await jose()).compactDecrypt(row.credential, derive(kind, secret, "key"))
        )
        return Buffer.from(plaintext).toString()
      })

    const live = "from countersign.sign_ins where id = $1 and expires_at > statement_timestamp()"

    return {
      open: (authorization: string): Effect.Effect<SignInSecret, Unavailable> =>
        Effect.tap(
          Effect.sync(() => ({ cookie: random(), key: random() })),
          (secret) => keep("session", joined(secret), authorization)
        ),

      resume: (secret: SignInSecret): Effect.Effect<string, Unauthenticated | Unavailable> =>
        recover("session", joined(secret), `select credential ${live}`),

      close: (secret: SignInSecret): Effect.Effect<void, Unavailable> =>
        database.query("delete from countersign.sign_ins where id = $1", [idOf("session", joined(secret))]),

      /** A code that stands for the header once. */
      link: (authorization: string): Effect.Effect<string, Unavailable> =>
        Effect.tap(
          Effect.sync(() => linkPrefix + random()),
          (code) => keep("link", code, authorization)
        ),

      redeem: (code: string): Effect.Effect<string, Unauthenticated | Unavailable> =>
        recover("link", code, `delete ${live} returning credential`)
    }
  })
}) {}
