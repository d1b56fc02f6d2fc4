import type { VNode } from "preact"
import { useRef, useState } from "preact/hooks"
import type { Approval } from "../api/Types.js"
import { useMay, useViewer } from "../api/Viewer.js"
import { links } from "../Place.js"
import { Empty, Paged } from "../ui/States.js"
import { counted } from "../ui/Words.js"
import { arrange, idOf, type Slot, slotsOf } from "./Arrangement.js"
import { DenyMany } from "./DenyMany.js"
import { mayDecide } from "./Eligibility.js"
import { Filters } from "./Filters.js"
import { filterNames, type Listing, showsDecided } from "./Pending.js"
import { Row } from "./Row.js"
import { useReturn, useSteady } from "./Steady.js"
import { useSummaries } from "./Summaries.js"

interface QueueProps {
  readonly id: string | undefined
  readonly params: URLSearchParams
  readonly listing: Listing
}

const Tabs = ({ decided }: { decided: boolean }): VNode => {
  const { principal } = useViewer()
  const own = useMay("approvals.approve") && { votedBy: principal.id }
  return (
    <nav class="tabs" aria-label="Lists">
      <a href={links.inbox} aria-current={!decided}>
        Pending
      </a>
      <a href={links.request(undefined, { show: "decided", ...own })} aria-current={decided}>
        Decided
      </a>
    </nav>
  )
}

const Nothing = ({ decided, filtered }: { decided: boolean; filtered: boolean }): VNode =>
  decided ? (
    <Empty icon="search" title="No decision fits the filters" />
  ) : filtered ? (
    <Empty icon="search" title="Nothing that fits the filters waits for you" />
  ) : (
    <Empty icon="check" title="Nothing waits for you">
      New requests appear here by themselves.
    </Empty>
  )

const mayTick = ({ item, gone }: Slot): boolean => !gone && mayDecide(item)

export const Queue = ({ id, params, listing: { pages, mine, others } }: QueueProps): VNode => {
  const me = useViewer()
  const list = useRef<HTMLElement>(null)
  const [filtering, setFiltering] = useState(false)
  const [ticks, setTicks] = useState<ReadonlySet<string> | null>(null)
  const [denying, setDenying] = useState<ReadonlyArray<Approval> | null>(null)
  const [told, setTold] = useState("")
  const decided = showsDecided(params)
  const ticking = ticks !== null && !decided
  const rows = pages.data?.rows ?? []
  const summaries = useSummaries(rows)
  const { shown, isStale, tidy } = useSteady(decided ? arrange(rows, []) : arrange(mine, others), {
    list,
    subject: `${params} ${pages.data?.pages}`,
    openId: id,
    ticking
  })
  const onOpen = useReturn(list, shown, id)
  const tickable = decided ? [] : slotsOf(shown).filter(mayTick)
  const ticked = tickable.filter((slot) => ticks?.has(idOf(slot)))
  const filters = filterNames.filter((name) => params.get(name)).length
  const nothing = <Nothing decided={decided} filtered={filters > 0} />

  const toggle = (slot: Slot): void =>
    setTicks(new Set((ticked.includes(slot) ? ticked.filter((other) => other !== slot) : [...ticked, slot]).map(idOf)))

  const group = (title: string, slots: ReadonlyArray<Slot>): VNode | false =>
    slots.length > 0 && (
      <>
        <h2>{title}</h2>
        <ul aria-label={title}>
          {slots.map((slot) => (
            <li key={idOf(slot)}>
              {ticking && (
                <label class="tick">
                  <input
                    type="checkbox"
                    aria-label={`Select ${slot.item.approval.actionName} on ${slot.item.approval.targetId}`}
                    disabled={!mayTick(slot)}
                    checked={ticked.includes(slot)}
                    onChange={() => toggle(slot)}
                  />
                </label>
              )}
              <Row
                slot={slot}
                href={links.request(idOf(slot), params)}
                summary={summaries[idOf(slot)]}
                current={idOf(slot) === id}
                decided={decided}
                onOpen={onOpen}
              />
            </li>
          ))}
        </ul>
      </>
    )
  const decisions = params.get("votedBy") === me.principal.id ? "Your recent decisions" : "Recent decisions"

  return (
    <section ref={list} tabIndex={-1} class="queue" aria-label={decided ? "Decided requests" : "Pending requests"}>
      <header>
        {id ? <p class="title">Inbox</p> : <h1 class="title">Inbox</h1>}
        <small role="status">{!isStale && told}</small>
        {isStale && !ticking && (
          <button class="link" onClick={tidy}>
            Sort again
          </button>
        )}
      </header>
      <div class="tools">
        <Tabs decided={decided} />
        <button aria-expanded={filtering} onClick={() => setFiltering(!filtering)}>
          Filter {filters > 0 && <span class="count">{filters}</span>}
        </button>
        {!decided && (
          <button
            aria-pressed={ticking}
            disabled={!ticking && tickable.length === 0}
            onClick={() => {
              setTicks(ticking ? null : new Set())
              setTold("")
            }}
          >
            Select
          </button>
        )}
      </div>
      {filtering && <Filters key={`${params}`} id={id} params={params} onApply={() => setFiltering(false)} />}
      <Paged pages={pages} empty={nothing} shown={slotsOf(shown).length}>
        {() => (
          <>
            {group(decided ? decisions : "Waiting for you", shown.first) || (!pages.hasNextPage && nothing)}
            {group("Waiting for others", shown.second)}
            {group("Just arrived", shown.arrived)}
          </>
        )}
      </Paged>
      {ticking && (
        <div class="decision">
          <button onClick={() => setTicks(new Set(ticked.length < tickable.length ? tickable.map(idOf) : []))}>
            {ticked.length < tickable.length ? "Select all" : "Select none"}
          </button>
          <button
            class="danger"
            disabled={ticked.length === 0}
            onClick={() => setDenying(ticked.map(({ item }) => item.approval))}
          >
            Deny {ticked.length}
          </button>
        </div>
      )}
      {denying && (
        <DenyMany
          approvals={denying}
          onClose={() => setDenying(null)}
          onDone={() => {
            setTold(`Denied ${counted(denying.length, "request")}`)
            setTicks(null)
            tidy()
            list.current?.focus({ preventScroll: true })
          }}
        />
      )}
    </section>
  )
}
