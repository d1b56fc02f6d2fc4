// A process of the first release. It runs `program.fixture.ts`, and makes the calls that its parent sends.
import { open } from "./program.fixture.js"

const [databaseUrl, folder, more] = JSON.parse(process.argv[2])
const program = await open(databaseUrl ?? undefined, folder, more)
const consume = (name: string) => program.ledger.checkpoints.consume({ name }, async () => {})

process.on("disconnect", program.ledger.close)
process.on("message", async ([path, ...args]) => {
  const method = path.split(".").reduce((owner, name) => owner[name], { consume, ...program })
  const failed = ({ code, message, approvalId }) => ({ code, message, approvalId })
  process.send((await method(...args).catch(failed)) ?? null)
})
process.send("ready")
