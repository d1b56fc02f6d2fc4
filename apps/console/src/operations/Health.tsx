import type { UseQueryResult } from "@tanstack/preact-query"
import type { VNode } from "preact"
import { pace, useAnswer } from "../api/Queries.js"
import type { Answer } from "../api/Types.js"
import { useMay } from "../api/Viewer.js"
import { Notice } from "../ui/States.js"

const useStatus = (): UseQueryResult<Answer<"status.get">> =>
  useAnswer("status.get", {}, { enabled: useMay("status.get"), every: pace.calm })

/** False until it is known. */
export const useNoWorker = (): boolean => useStatus().data?.workers === 0

/** What is wrong with the installation itself. It comes first, since it explains much of what follows. */
export const Health = (): VNode => (
  <>
    {useNoWorker() && (
      <Notice tone="bad" icon="alert">
        <strong>No worker is running.</strong> Nothing is exported, announced, fetched, sealed or indexed until one is,
        whatever state its receiver is in. Nothing is lost meanwhile. Start one with <code>countersign worker</code>.
      </Notice>
    )}
  </>
)
