import { exactJson, parseExact } from "@countersign/model/plain"
import type { VNode } from "preact"
import { useMemo, useState } from "preact/hooks"
import { call, RequestFailed } from "../api/Client.js"
import type { Answer, Approval, InboxItem } from "../api/Types.js"
import { useViewer } from "../api/Viewer.js"
import { RiskBadge } from "../ui/Badges.js"
import { type Answers, CommentField, Confirm, stayOpen } from "../ui/Confirm.js"
import { Facts } from "../ui/Layout.js"
import { Name } from "../ui/Names.js"
import { Notice } from "../ui/States.js"
import { Text } from "../ui/Text.js"
import { WholeValue } from "../ui/Value.js"
import { barToApproval, obstacleTo, subjectOf } from "./Ballot.js"
import { FieldEditor, JsonEditor } from "./Editor.js"
import { asJson, differences, edited, fieldsOf, Mistake } from "./Edits.js"
import { hasVoted } from "./Eligibility.js"

/** More would be no form that anyone could use. */
const mostFields = 60

/** A changed command, and what a dry run says of it. */
interface Tried extends Answer<"approvals.offer"> {
  readonly input: unknown
}

const Changes = ({ before, after }: { before: unknown; after: unknown }): VNode => {
  const all = useMemo(() => differences(exactJson(before), exactJson(after)), [before, after])
  const side = (literal: string): VNode => <Text of={literal.length > 200 ? `${literal.slice(0, 200)}…` : literal} />
  return (
    <ul class="changes" aria-label="Changes">
      {all.slice(0, mostFields).map(({ key, name, before, after }) => (
        <li key={key}>
          <span class="muted">
            <Text of={name} />
          </span>
          {before ? <del class="bad">{side(before)}</del> : <em>added</em>}→
          {after ? <ins class="good">{side(after)}</ins> : <em>removed</em>}
        </li>
      ))}
      {all.length > mostFields && <li>And {all.length - mostFields} more.</li>}
    </ul>
  )
}

const Proposal = ({ original, input, tried }: { original: Approval; input: unknown; tried: Tried }): VNode => {
  const { offered, checked } = tried
  const counts = hasVoted(offered, useViewer())
  return (
    <>
      <Changes before={input} after={tried.input} />
      <h3>The whole changed command</h3>
      <WholeValue of={tried.input} />
      <Facts
        of={{
          "New target": offered.targetId !== original.targetId && (
            <Name type={offered.targetType} id={offered.targetId} />
          ),
          "New risk": offered.risk !== original.risk && <RiskBadge of={offered.risk} />,
          "Held by": !!offered.rules?.decidedBy.length && <Text of={offered.rules.decidedBy.join(", ")} />
        }}
      />
      <p>
        The original is denied, and the requester is offered this command.{" "}
        {offered.status === "approved"
          ? "It may then run it, once."
          : counts
            ? "It has your vote, and needs more before it can run."
            : "Your vote does not count for it, so others have to approve it."}
      </p>
      {!checked && (
        <Notice>This server lacks the tool, so its schema and the rules check the command only when it is sent.</Notice>
      )}
    </>
  )
}

interface OfferProps {
  readonly item: InboxItem
  /** The command that was asked for. */
  readonly input: unknown
  readonly onDone: () => void
  readonly onClose: () => void
}

/** Approve with changes: first the editor, and then the command as the dry run has checked it. */
export const Offer = ({ item, item: { approval }, input, onDone, onClose }: OfferProps): VNode => {
  const json = useMemo(() => exactJson(input, undefined, 2), [input])
  const fields = useMemo(() => fieldsOf(json), [json])
  const [drafts, setDrafts] = useState<ReadonlyMap<string, string>>(new Map())
  const [text, setText] = useState(fields.length > mostFields ? json : null)
  const [mistake, setMistake] = useState<Mistake | null>(null)
  const [tried, setTried] = useState<Tried | null>(null)
  const path = { id: approval.id }

  /** Puts a failure beside its field. One that is about no field is the dialog's to show. */
  const place = (error: unknown): void => {
    if (error instanceof Mistake) return setMistake(error)
    if (!(error instanceof RequestFailed) || error.field === undefined) throw error
    const field = text === null ? fields.find(({ name }) => name === error.field) : { key: undefined }
    // The field is one of the command's own, and keeps the name that it has there.
    if (field === undefined) throw new Error(error.detail)
    setMistake(new Mistake(error.detail, field.key))
  }
  const check = async (): Promise<typeof stayOpen> => {
    setMistake(null)
    try {
      const input = parseExact(text === null ? edited(json, drafts) : asJson(text))
      setTried({ ...(await call("approvals.offer", { path, body: { input, dryRun: true } })), input })
    } catch (error) {
      place(error)
    }
    return stayOpen
  }
  const send = ({ input }: Tried, answers: Answers): Promise<unknown> =>
    call("approvals.offer", { path, body: { input, comment: answers("comment") || null, confirmed: true } })
  const editAsJson = (): void => {
    try {
      setText(edited(json, drafts))
      setMistake(null)
    } catch (error) {
      place(error)
    }
  }

  return (
    <Confirm
      title={tried ? "Approve this changed command?" : "Approve with changes"}
      verb={tried ? "Confirm the change" : "Review"}
      subject={subjectOf(approval)}
      obstacle={obstacleTo("deny", item, useViewer()) || barToApproval(item)}
      act={(answers) => (tried ? send(tried, answers) : check())}
      onBack={tried ? () => setTried(null) : undefined}
      onDone={onDone}
      onClose={onClose}
    >
      {tried ? (
        <Proposal original={approval} input={input} tried={tried} />
      ) : (
        <div class="editor">
          {text === null ? (
            <>
              {fields.map((field) => (
                <FieldEditor
                  key={field.key}
                  field={field}
                  draft={drafts.get(field.key)}
                  refusal={mistake?.key === field.key ? mistake.message : undefined}
                  onEdit={(draft) => setDrafts(new Map(drafts).set(field.key, draft))}
                />
              ))}
              <button type="button" class="link" onClick={editAsJson}>
                Edit as JSON, to add or remove a field
              </button>
            </>
          ) : (
            <JsonEditor text={text} refusal={mistake?.message} onEdit={setText} />
          )}
        </div>
      )}
      <div hidden={!tried}>
        <CommentField />
      </div>
    </Confirm>
  )
}
