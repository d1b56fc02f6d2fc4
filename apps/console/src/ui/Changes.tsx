// A list is read again every few seconds, and its rows come and go. So a row's dialog is not part of the row: the row
// hands over the whole question when its button is pressed, and nothing that happens to the list can alter or close it.
import { type ComponentChildren, createContext, type VNode } from "preact"
import { useContext, useEffect, useLayoutEffect, useRef, useState } from "preact/hooks"
import { Confirm, type Question } from "./Confirm.js"
import { keepFocusAt, type Spot, spotOf } from "./Focus.js"
import { Icon } from "./Icon.js"

interface Change extends Pick<Question, "title" | "verb" | "danger" | "act" | "children"> {
  readonly subject: NonNullable<Question["subject"]>
  /** What is so once it has succeeded. */
  readonly receipt: ComponentChildren
  /** What to say if its button leaves the page while the dialog is open. */
  readonly overtaken: string
  /** It then cannot be sent. Otherwise the server decides, since a row can also just have moved off the page. */
  readonly pointless?: boolean
}

interface Asked extends Change {
  readonly from: Spot
  readonly isOvertaken: boolean
}

interface Host {
  readonly ask: (change: Change, from: Spot) => void
  readonly overtake: (opener: HTMLElement) => void
}

const Asking = createContext(undefined as unknown as Host)

/** `page` names the page that is shown. A receipt stays until that changes, or the next question is asked. */
export const Changes = ({ page, children }: { page: string; children: ComponentChildren }): VNode => {
  const [asked, setAsked] = useState<Asked | null>(null)
  const [done, setDone] = useState<Asked | null>(null)
  const [host] = useState<Host>({
    ask: (change, from) => {
      setDone(null)
      setAsked({ ...change, from, isOvertaken: false })
    },
    overtake: (opener) => setAsked((now) => (now?.from.element === opener ? { ...now, isOvertaken: true } : now))
  })
  useEffect(() => () => setDone(null), [page])
  const news = asked?.isOvertaken && asked.overtaken
  const dismiss = (): void => {
    setDone(null)
    if (done) setTimeout(() => keepFocusAt(done.from))
  }
  return (
    <Asking value={host}>
      {children}
      {asked && (
        <Confirm
          {...asked}
          {...(asked.pointless ? { obstacle: news } : { caution: news })}
          onDone={() => setDone(asked)}
          onClose={() => {
            setAsked(null)
            keepFocusAt(asked.from)
          }}
        />
      )}
      <div class="receipt" role="status">
        {done && (
          <div class="notice good">
            <Icon name="check" />
            <p>{done.receipt}</p>
            <button class="link" onClick={dismiss}>
              Dismiss
            </button>
          </div>
        )}
      </div>
    </Asking>
  )
}

/** Give it a `key` for each meaning that it can have. */
export const ChangeButton = ({ label, ...change }: Change & { readonly label: string }): VNode => {
  const { ask, overtake } = useContext(Asking)
  const button = useRef<HTMLButtonElement>(null)
  useLayoutEffect(() => {
    const [element, place] = [button.current as HTMLElement, location.hash]
    return () => {
      // Leaving the page says nothing of the thing.
      if (location.hash !== place) return
      overtake(element)
      const spot = document.activeElement === element && spotOf(element)
      if (spot) queueMicrotask(() => keepFocusAt(spot))
    }
  }, [overtake])
  return (
    <button ref={button} onClick={({ currentTarget }) => ask(change, spotOf(currentTarget))}>
      {label}
    </button>
  )
}
