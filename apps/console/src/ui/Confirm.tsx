import type { ComponentChildren, VNode } from "preact"
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks"
import { useChange } from "../api/Queries.js"
import { Failure } from "./States.js"

/** The trimmed value of one of the dialog's fields. */
export type Answers = (name: string) => string

interface Question {
  readonly title: string
  /** On the button that does it. */
  readonly verb: string
  readonly danger?: boolean
  readonly act: (answers: Answers) => Promise<unknown>
  readonly children: ComponentChildren
}

/** Asks before a change. It stays open with the server's reason if that refuses, so that nothing typed is lost. */
export const Confirm = ({
  title,
  verb,
  danger,
  act,
  children,
  onClose
}: Question & { readonly onClose: () => void }): VNode => {
  const dialog = useRef<HTMLDialogElement>(null)
  const id = useId()
  const change = useChange(act)
  useLayoutEffect(() => dialog.current?.showModal(), [])
  const close = (): void => dialog.current?.close()

  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault()
          if (change.isPending) return
          const form = new FormData(event.currentTarget)
          change.mutate((name) => String(form.get(name) ?? "").trim(), { onSuccess: close })
        }}
      >
        <h2 id={id}>{title}</h2>
        {children}
        {change.error && <Failure error={change.error} />}
        <div class="buttons">
          <button type="button" onClick={close}>
            Cancel
          </button>
          <button class={danger ? "danger" : "primary"} aria-disabled={change.isPending}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  )
}

export const ConfirmButton = ({ label, ...question }: Question & { readonly label: string }): VNode => {
  const [open, setOpen] = useState(false)
  return (
    <>
      <button onClick={() => setOpen(true)}>{label}</button>
      {open && <Confirm {...question} onClose={() => setOpen(false)} />}
    </>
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
    <textarea name="comment" rows={3} required={required} />
    <small>It stays in the ledger for good, so leave personal data out.</small>
  </label>
)
