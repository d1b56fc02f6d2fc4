#!/usr/bin/env node
import { errorLine, runProcess, work } from "@countersign/runtime"
import { Effect } from "effect"

runProcess(
  Effect.catchAll(work(process.env.COUNTERSIGN_CONFIG || undefined), (error) =>
    Effect.sync(() => {
      process.stderr.write(errorLine(error))
      return 1
    })
  )
)
