import type { VNode } from "preact"
import { call } from "../api/Client.js"
import { pace, usePages } from "../api/Queries.js"
import { CommentField, ConfirmButton } from "../ui/Confirm.js"
import { Text } from "../ui/Text.js"
import { Time } from "../ui/Time.js"
import { counted } from "../ui/Words.js"
import { Item, Section } from "./Section.js"

export const Jobs = (): VNode => (
  <Section
    title="Failed jobs"
    pages={usePages("jobs.list", { status: "failed" }, { every: pace.calm })}
    empty="No job has run out of attempts."
  >
    {({ id, task, ids, attempts, createdAt, lastError }) => (
      <Item
        key={id}
        title={<Text of={task} />}
        detail={
          <>
            {counted(attempts, "attempt")} since <Time at={createdAt} />
            <Text
              of={Object.entries(ids)
                .map(([name, value]) => ` · ${name} ${value}`)
                .join("")}
            />
          </>
        }
        error={lastError}
      >
        <ConfirmButton
          label="Retry"
          title="Retry this job?"
          verb="Retry the job"
          act={(answers) => call("jobs.retry", { path: { id }, body: { comment: answers("comment") || null } })}
        >
          <p>
            <Text of={task} /> gets all of its attempts again, starting now.
          </p>
          <CommentField />
        </ConfirmButton>
      </Item>
    )}
  </Section>
)
