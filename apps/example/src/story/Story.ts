import type { CountersignServices } from "countersign"
import { Console, Effect } from "effect"
import { approving } from "./Approving.js"
import type { Chapter } from "./Chapter.js"
import { creating } from "./Creating.js"
import { exporting } from "./Exporting.js"
import { reading } from "./Reading.js"

const chapters: ReadonlyArray<Chapter> = [creating, reading, approving, exporting]

export const story: Effect.Effect<void, unknown, CountersignServices> = Effect.forEach(
  chapters,
  ({ title, play }, at) => Effect.zipRight(Console.log(`\n${at + 1}. ${title}`), play),
  { discard: true }
)
