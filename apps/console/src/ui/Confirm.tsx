import type { ComponentChildren, VNode } from "preact"
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks"
import { useChange } from "../api/Queries.js"
import { Facts } from "./Layout.js"
import { Failure, Notice } from "./States.js"

/** The trimmed value of one of the dialog's fields. */
export type Answers = (name: string) => string

export interface Question {
  readonly title: string
  /** Which thing it is about, with an id. */
  readonly subject?: Readonly<Record<string, ComponentChildren>>
  /** On the button that does it. */
  readonly verb: string
  readonly danger?: boolean
  /** The dialog closes when this succeeds, unless it gives `stayOpen`. */
  readonly act: (answers: Answers) => Promise<unknown>
  /** Called once the dialog has closed on a success. */
  readonly onDone?: () => void
  /** Why it can no longer be done. The dialog then only keeps what was typed. */
  readonly obstacle?: ComponentChildren
  /** Why it may no longer be needed. A refusal takes its place. */
  readonly caution?: ComponentChildren
  /** Takes the place of Cancel, in a dialog of several steps. */
  readonly onBack?: (() => void) | undefined
  readonly children: ComponentChildren
}

export const stayOpen: unique symbol = Symbol()

/** Longer than the gap in a double tap, which systems put at up to half a second. */
const settleMillis = 600

/** False until `subject` has been the same, and `again` has not been called, for a moment. */
const useSettled = (subject: string): readonly [settled: boolean, again: () => void] => {
  const [round, setRound] = useState(0)
  const [settled, setSettled] = useState<string>()
  const now = `${round} ${subject}`
  useLayoutEffect(() => {
    const timer = setTimeout(() => setSettled(now), settleMillis)
    return () => {
      clearTimeout(timer)
      setSettled(undefined)
    }
  }, [now])
  return [settled === now, () => setRound(round + 1)]
}

/**
 * Asks before a change. A tap that was meant for what was there before does nothing: the dialog waits when it opens,
 * and when its question changes. It cannot be left while it sends, since nothing could call the change back. It stays
 * open with the server's reason if that refuses, so that nothing typed is lost.
 */
export const Confirm = ({
  title,
  subject,
  verb,
  danger,
  act,
  onDone,
  obstacle,
  caution,
  onBack,
  children,
  onClose
}: Question & { readonly onClose: () => void }): VNode => {
  const dialog = useRef<HTMLDialogElement>(null)
  const submit = useRef<HTMLButtonElement>(null)
  const id = useId()
  const change = useChange(({ answers }: { answers: Answers; title: string }) => act(answers))
  const sending = change.isPending
  const [settled, waitAgain] = useSettled(`${title} ${verb} ${sending}`)
  const off = sending || !settled || !!obstacle
  const failure = change.variables?.title === title && change.error
  const news = !sending && (obstacle || (!failure && caution))
  useLayoutEffect(() => dialog.current?.showModal(), [])
  useLayoutEffect(() => {
    // What led to the new question may have gone with the old.
    if (document.activeElement === document.body) submit.current?.focus()
    dialog.current?.scrollTo(0, 0)
  }, [title])
  const close = (): void => dialog.current?.close()
  // Closing it, unlike removing it, gives the focus back to the button that opened it.
  const done = (result: unknown): void => {
    if (result === stayOpen) return
    close()
    onClose()
    onDone?.()
  }

  return (
    <dialog
      ref={dialog}
      aria-labelledby={id}
      onCancel={(event) => sending && event.preventDefault()}
      // A browser lets a second Esc, or a phone's back gesture, through whatever the page says.
      onClose={() => (sending ? dialog.current?.showModal() : onClose())}
      onPointerDown={() => settled || waitAgain()}
      onKeyDown={(event) => {
        if (event.key !== "Enter") return
        if (event.repeat) event.preventDefault()
        else if (event.ctrlKey || event.metaKey) submit.current?.click()
      }}
    >
      <form
        class={settled ? undefined : "settling"}
        onSubmit={(event) => {
          event.preventDefault()
          if (off) return
          // Spaces alone are no answer.
          for (const field of event.currentTarget.querySelectorAll<HTMLTextAreaElement>("textarea:required")) {
            if (field.value.trim() === "") field.value = ""
          }
          if (!event.currentTarget.reportValidity()) return
          const form = new FormData(event.currentTarget)
          const answers: Answers = (name) => String(form.get(name) ?? "").trim()
          submit.current?.focus()
          change.mutate({ answers, title }, { onSuccess: done })
        }}
      >
        {/* The focus on a field would raise a phone's keyboard over the question. */}
        <h2 id={id} {...(matchMedia("(pointer: coarse)").matches && { tabIndex: -1, autofocus: true })}>
          {title}
        </h2>
        <fieldset class="question" role="none" disabled={sending}>
          {subject && <Facts of={subject} />}
          {children}
        </fieldset>
        <footer>
          {news ? (
            <Notice tone="waiting" icon="alert" role="alert">
              {news}
            </Notice>
          ) : (
            failure && <Failure error={failure} />
          )}
          <div class="buttons">
            <button type="button" disabled={sending} onClick={(!obstacle && onBack) || close}>
              {obstacle && !sending ? "Close" : onBack ? "Back" : "Cancel"}
            </button>
            <button ref={submit} class={danger ? "danger" : "primary"} aria-disabled={off} aria-live="polite">
              {sending ? "Sending…" : verb}
            </button>
          </div>
        </footer>
      </form>
    </dialog>
  )
}

/** Answers as `comment`. */
export const CommentField = ({
  label = "Comment (optional)",
  required = false
}: {
  label?: string
  required?: boolean
}): VNode => (
  <label class="field">
    {label}
    <textarea name="comment" rows={2} required={required} />
    <small>It stays in the ledger for good, so leave personal data out.</small>
  </label>
)
