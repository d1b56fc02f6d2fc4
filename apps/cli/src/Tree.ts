import type { Group } from "./Commands.js"
import { actions } from "./commands/actions.js"
import { approvals } from "./commands/approvals.js"
import { delegations } from "./commands/delegations.js"
import { doctor } from "./commands/doctor.js"
import { entries, timeline } from "./commands/entries.js"
import { envelope } from "./commands/envelope.js"
import { erase } from "./commands/erase.js"
import { exportEntries } from "./commands/export.js"
import { exporters } from "./commands/exporters.js"
import { gateway } from "./commands/gateway.js"
import { hook } from "./commands/hook.js"
import { importing } from "./commands/import.js"
import { init } from "./commands/init.js"
import { jobs } from "./commands/jobs.js"
import { keygen } from "./commands/keygen.js"
import { mcp } from "./commands/mcp.js"
import { migrate } from "./commands/migrate.js"
import { payloads } from "./commands/payloads.js"
import { proof } from "./commands/proof.js"
import { rebuild } from "./commands/rebuild.js"
import { record } from "./commands/record.js"
import { recover } from "./commands/recover.js"
import { report } from "./commands/report.js"
import { reversals } from "./commands/reversals.js"
import { rules } from "./commands/rules.js"
import { run } from "./commands/run.js"
import { dev, serve } from "./commands/serve.js"
import { slack } from "./commands/slack.js"
import { status } from "./commands/status.js"
import { tokens } from "./commands/tokens.js"
import { verify } from "./commands/verify.js"
import { worker } from "./commands/worker.js"

export const countersign: Group = {
  name: "countersign",
  summary: "An action ledger: admit an action, hold it for approval, run it once, record it, export it.",
  commands: [
    init,
    migrate,
    status,
    doctor,
    record,
    importing,
    entries,
    timeline,
    approvals,
    rules,
    delegations,
    actions,
    reversals,
    payloads,
    erase,
    tokens,
    envelope,
    report,
    verify,
    proof,
    keygen,
    rebuild,
    recover,
    exportEntries,
    exporters,
    serve,
    dev,
    mcp,
    gateway,
    run,
    hook,
    worker,
    jobs,
    slack
  ],
  details: `The database is DATABASE_URL, or else an embedded one in COUNTERSIGN_DATA_DIR (default .countersign).
Exit status: 0 done, 1 refused or failed, 2 wrong usage.`
}
