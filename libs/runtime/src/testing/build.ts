import { writeFileSync } from "node:fs"
import { makeImage } from "@countersign/sql"
import { Effect } from "effect"
import { image } from "./Image.js"

writeFileSync(image, await Effect.runPromise(makeImage))
