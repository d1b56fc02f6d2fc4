import { useMutation } from "@tanstack/preact-query"
import type { ComponentChildren, VNode } from "preact"
import { useEffect, useErrorBoundary, useRef, useState } from "preact/hooks"
import { sessionKey } from "./api/Client.js"
import { pace } from "./api/Queries.js"
import { signOut } from "./api/Session.js"
import type { Me } from "./api/Types.js"
import { may, useViewer } from "./api/Viewer.js"
import { Inbox } from "./inbox/Inbox.js"
import { usePending } from "./inbox/Pending.js"
import { useShortcuts } from "./Keys.js"
import { EntryPage } from "./ledger/EntryPage.js"
import { Ledger } from "./ledger/Ledger.js"
import { Timeline } from "./ledger/Timeline.js"
import { mayOpenOperations, Operations } from "./operations/Operations.js"
import { links, type Place, usePlace } from "./Place.js"
import { Report } from "./report/Report.js"
import { switchTheme } from "./Theme.js"
import { useCountInTitle } from "./Title.js"
import { Changes } from "./ui/Changes.js"
import { Icon, type IconName } from "./ui/Icon.js"
import { PageHeader } from "./ui/Layout.js"
import { Principal } from "./ui/Names.js"
import { Empty, Failure } from "./ui/States.js"
import { Text } from "./ui/Text.js"
import { useReadingPlace } from "./Visit.js"

interface Area {
  readonly title: string
  readonly icon: IconName
  readonly href: string
  readonly admits: (me: Me) => boolean
  /** Beside its link. */
  readonly Badge?: () => VNode
  readonly views: Readonly<Record<string, (place: Place) => VNode>>
}

/** It is on every page, so it is what keeps the inbox fresh. */
const Waiting = (): VNode => {
  const { pages, mine } = usePending(pace.live)
  const waiting = mine.length > 0 && `${mine.length}${pages.hasNextPage ? "+" : ""}`
  useCountInTitle(waiting || undefined)
  return (
    <span role="status">
      {waiting && (
        <span class="count">
          {waiting}
          <span class="spoken"> waiting for you</span>
        </span>
      )}
    </span>
  )
}

const areas: ReadonlyArray<Area> = [
  {
    title: "Inbox",
    icon: "inbox",
    href: links.inbox,
    admits: (me) => may(me, "inbox.list"),
    Badge: Waiting,
    views: { approvals: ({ id }) => <Inbox id={id} /> }
  },
  {
    title: "Ledger",
    icon: "ledger",
    href: links.ledger(),
    admits: (me) => may(me, "entries.list"),
    views: {
      ledger: (place) => <Ledger {...place} />,
      entries: (place) => (place.id ? <EntryPage id={place.id} /> : <Ledger {...place} />),
      timeline: ({ params }) => (
        <Timeline targetType={params.get("targetType") ?? ""} targetId={params.get("targetId") ?? ""} />
      )
    }
  },
  {
    title: "Report",
    icon: "report",
    href: links.report(),
    admits: (me) => may(me, "reports.make"),
    views: { report: ({ params, visit }) => <Report key={visit} params={params} /> }
  },
  {
    title: "Operations",
    icon: "pulse",
    href: links.operations,
    admits: mayOpenOperations,
    views: { operations: () => <Operations /> }
  }
]

const DeadEnd = ({ title, children }: { title: string; children: ComponentChildren }): VNode => (
  <div class="page">
    <PageHeader title={title} />
    <div class="card">{children}</div>
  </div>
)

const View = ({ area, place }: { area: Area | undefined; place: Place }): VNode => {
  const me = useViewer()
  const [error] = useErrorBoundary()
  const view = area?.views[place.view]
  if (error) {
    return (
      <DeadEnd title="Something went wrong">
        <Failure error={new Error("This page could not be drawn. Reload it to try again.")} />
      </DeadEnd>
    )
  }
  if (!area || !view) {
    return (
      <DeadEnd title="Not found">
        <Empty icon="search" title="The console has no such page">
          <a href={links.inbox}>Go to the inbox</a>
        </Empty>
      </DeadEnd>
    )
  }
  if (area.admits(me)) return view(place)
  return (
    <DeadEnd title={area.title}>
      <Empty icon="lock" title="Your sign-in does not open this page">
        It needs the scope action-ledger:read and the actor type staff. {me.scopesHint && <Text of={me.scopesHint} />}
      </Empty>
    </DeadEnd>
  )
}

export const Shell = ({ failedSignIn }: { failedSignIn: Error | null }): VNode => {
  const [news, setNews] = useState(failedSignIn)
  const me = useViewer()
  const place = usePlace()
  const main = useRef<HTMLElement>(null)
  const leaving = useMutation({ mutationFn: signOut })
  const area = areas.find(({ views }) => Object.hasOwn(views, place.view))
  useShortcuts()

  const page = `${place.view}/${place.id ?? (place.view === "timeline" ? place.params : "")}`
  useReadingPlace(place.visit, page, main)
  useEffect(() => () => setNews(null), [page])

  return (
    <>
      <header class="bar">
        <button class="skip" onClick={() => main.current?.focus()}>
          Skip to the content
        </button>
        <a class="brand" href={links.inbox}>
          Countersign
        </a>
        <nav aria-label="Areas">
          {areas
            .filter(({ admits }) => admits(me))
            .map(({ title, icon, href, Badge }) => (
              <a key={title} href={href} aria-current={title === area?.title ? "page" : undefined}>
                <Icon name={icon} />
                {title}
                {Badge && <Badge />}
              </a>
            ))}
        </nav>
        <span class="viewer">
          <Principal {...me.principal} />
          {me.organizationId !== "default" && (
            <span class="muted">
              {" "}
              in <Text of={me.organizationId} />
            </span>
          )}
        </span>
        <button class="quiet" aria-label="Switch between light and dark" title="Light or dark" onClick={switchTheme}>
          <Icon name="theme" />
        </button>
        {sessionKey.get() !== null && (
          <button class="quiet" aria-label="Sign out" title="Sign out" onClick={() => leaving.mutate()}>
            <Icon name="leave" />
          </button>
        )}
      </header>
      <main ref={main} tabIndex={-1}>
        {news && (
          <Failure error={news}>
            You are still signed in as before.{" "}
            <button class="link" onClick={() => setNews(null)}>
              Dismiss
            </button>
          </Failure>
        )}
        {leaving.error && <Failure error={leaving.error}>Try signing out again.</Failure>}
        <Changes page={page}>
          <View key={place.view === "approvals" ? place.view : page} area={area} place={place} />
        </Changes>
      </main>
    </>
  )
}
