import type { ComponentChildren, VNode } from "preact"
import { useEffect, useState } from "preact/hooks"
import { call, sessionKey } from "./api/Client.js"
import { links } from "./Place.js"
import { Failure, Loading } from "./ui/States.js"

const signIn = async (token: string): Promise<void> => {
  // fetch would refuse it as a header, and the server would seem to be down.
  if (/[^\x21-\x7e]/.test(token)) throw new Error("That is not a token. Copy it again, with nothing around it.")
  sessionKey.set((await call("signIn.open", {}, { token })).key)
}

export const signOut = async (): Promise<void> => {
  await call("signIn.close", {})
  sessionKey.set(null)
}

/** The frame of what is shown before the server knows who is there. */
export const Door = ({ children }: { children: ComponentChildren }): VNode => (
  <main class="door">
    <h1 class="brand">Countersign</h1>
    {children}
  </main>
)

const howToMakeOne = `countersign tokens create --for user:NAME \\
  --actor-type staff --scopes \\
  action-ledger:read,action-ledger:approve`

export const SignIn = ({ why }: { why: Error | null }): VNode => {
  const [error, setError] = useState(why)
  const [busy, setBusy] = useState(false)
  return (
    <Door>
      <form
        class="card"
        onSubmit={(event) => {
          event.preventDefault()
          if (busy) return
          setBusy(true)
          signIn(String(new FormData(event.currentTarget).get("token")).trim())
            .catch(setError)
            .finally(() => setBusy(false))
        }}
      >
        <h2>Sign in</h2>
        {error && <Failure error={error} />}
        <label class="field">
          Token
          <input name="token" type="password" required autoFocus autoComplete="current-password" />
        </label>
        <button class="primary" aria-disabled={busy}>
          Sign in
        </button>
      </form>
      <p class="muted">No token? An operator can make you one:</p>
      <code>{howToMakeOne}</code>
    </Door>
  )
}

export const SignInByLink = ({ code, onFailure }: { code: string; onFailure: (error: Error) => void }): VNode => {
  useEffect(() => {
    signIn(code)
      .catch(onFailure)
      .finally(() => location.replace(links.inbox))
  }, [code, onFailure])
  return (
    <Door>
      <Loading />
    </Door>
  )
}
