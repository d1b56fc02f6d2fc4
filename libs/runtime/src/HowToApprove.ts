import { resolve } from "node:path"
import type { RequestContext } from "@countersign/model"
import { defaultDataDir } from "@countersign/sql"
import { withEnvironment } from "./Services.js"

/** A word of a line that a shell will read. */
export const forShell = (word: string): string =>
  /^[\w.:@/-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`

/** A client starts a gateway or a hook in a folder of its own choosing, where the approver would never look. */
export const howToApprove = ({ organizationId }: RequestContext, id: string): string => {
  const { databaseUrl, dataDir = defaultDataDir } = withEnvironment({})
  const command = `countersign approvals approve ${id}${organizationId ? ` --org ${forShell(organizationId)}` : ""}`
  return databaseUrl === undefined
    ? `A person approves in a terminal with: COUNTERSIGN_DATA_DIR=${forShell(resolve(dataDir))} npx ${command}`
    : `A person approves in a terminal, under the same DATABASE_URL, with: npx ${command}`
}
