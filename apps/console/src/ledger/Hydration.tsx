import type { VNode } from "preact"
import { useAnswer } from "../api/Queries.js"
import type { Entry } from "../api/Types.js"
import { useMay } from "../api/Viewer.js"
import { JobItem, jobsPace } from "../operations/Jobs.js"
import { Card } from "../ui/Layout.js"

/** Why an entry's attachments have not been fetched, for an operator. */
export const Hydration = ({ entry }: { entry: Entry }): VNode | null => {
  const enabled = useMay("jobs.list") && !!entry.payloads?.some(({ source }) => source)
  const query = { status: "failing", about: entry.id } as const
  const jobs = useAnswer("jobs.list", { query }, { enabled, every: (page) => jobsPace(page?.data ?? []) }).data?.data
  return jobs?.length ? (
    <Card title="Not fetched yet">
      <ul class="items">
        {jobs.map((job) => (
          <JobItem key={job.id} job={job} linked={false} />
        ))}
      </ul>
    </Card>
  ) : null
}
