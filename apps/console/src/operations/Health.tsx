import type { UseQueryResult } from "@tanstack/preact-query"
import type { VNode } from "preact"
import { pace, useAnswer } from "../api/Queries.js"
import type { Answer } from "../api/Types.js"
import { useMay } from "../api/Viewer.js"
import { Id } from "../ui/Names.js"
import { Failure, Notice } from "../ui/States.js"
import { Text } from "../ui/Text.js"

const useStatus = (): UseQueryResult<Answer<"status.get">> =>
  useAnswer("status.get", {}, { enabled: useMay("status.get"), every: pace.calm })

/** False until it is known. */
export const useNoWorker = (): boolean => useStatus().data?.workers === 0

/** What is wrong with the installation itself. It comes first, since it explains much of what follows. */
export const Health = (): VNode => {
  const { data, error } = useStatus()
  return (
    <>
      {error && <Failure error={error}>So this page cannot say whether the installation is healthy.</Failure>}
      {data?.warnings.map(({ code, message }) => (
        <Notice key={code} tone="bad" icon="alert">
          {/* It quotes commands as Markdown does. */}
          {message.split("`").map((part, at) => (at % 2 === 0 ? <Text of={part} block /> : <Id of={part} />))}
        </Notice>
      ))}
      {data?.workers === 0 && (
        <Notice tone="bad" icon="alert">
          <strong>No worker is running,</strong> or none can write to the database. Exports, notifications, attachments,
          sealing and search all wait for one, and nothing is lost meanwhile. Start one with{" "}
          <Id of="countersign worker" />.
        </Notice>
      )}
    </>
  )
}
