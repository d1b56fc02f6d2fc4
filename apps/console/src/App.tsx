import { QueryClientProvider } from "@tanstack/preact-query"
import type { VNode } from "preact"
import { useEffect, useState } from "preact/hooks"
import { type RequestFailed, sessionKey } from "./api/Client.js"
import { makeQueryClient, useAnswer } from "./api/Queries.js"
import { Viewer } from "./api/Viewer.js"
import { usePlace } from "./Place.js"
import { Shell } from "./Shell.js"
import { Door, SignIn, SignInByLink } from "./SignIn.js"
import { useWatched } from "./Stored.js"
import { useTheme } from "./Theme.js"
import { Loaded } from "./ui/States.js"

const SignedIn = (): VNode => {
  const me = useAnswer("about.me", {}, { every: 60_000 })
  return me.data ? (
    <Viewer value={me.data}>
      <Shell />
    </Viewer>
  ) : (
    <Door>
      <Loaded query={me}>{() => null}</Loaded>
    </Door>
  )
}

/** It asks the server even without a key, since a host's own authentication may know the browser. */
const Session = ({ hasKey, linkError }: { hasKey: boolean; linkError: Error | null }): VNode => {
  const [refusal, setRefusal] = useState<RequestFailed | null>(null)
  const [client] = useState(() => makeQueryClient(setRefusal))
  useEffect(() => (refusal ? client.clear() : () => client.clear()), [client, refusal])
  if (refusal) return <SignIn why={linkError ?? (hasKey ? refusal : null)} />
  return (
    <QueryClientProvider client={client}>
      <SignedIn />
    </QueryClientProvider>
  )
}

export const App = (): VNode => {
  useTheme()
  const { view, id } = usePlace()
  const key = useWatched(sessionKey)
  const [linkError, setLinkError] = useState<Error | null>(null)
  useEffect(() => sessionKey.watch(() => setLinkError(null)), [])
  if (view === "sign-in" && id !== undefined) return <SignInByLink code={id} onFailure={setLinkError} />
  // Each session starts with an empty cache, so that no one sees what was loaded for another.
  return <Session key={key} hasKey={key !== null} linkError={linkError} />
}
