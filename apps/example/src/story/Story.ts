import type { CountersignServices } from "countersign"
import { Console, Effect } from "effect"
import { approving } from "./Approving.js"
import type { Chapter } from "./Chapter.js"
import { correcting } from "./Correcting.js"
import { creating } from "./Creating.js"
import { delegating } from "./Delegating.js"
import { erasing } from "./Erasing.js"
import { exporting } from "./Exporting.js"
import { guarding } from "./Guarding.js"
import { reading } from "./Reading.js"
import { reversing } from "./Reversing.js"

const chapters: ReadonlyArray<Chapter> = [
  creating,
  reading,
  approving,
  guarding,
  delegating,
  reversing,
  correcting,
  erasing,
  exporting
]

export const story: Effect.Effect<void, unknown, CountersignServices> = Effect.forEach(
  chapters,
  ({ title, play }, at) => Effect.zipRight(Console.log(`\n${at + 1}. ${title}`), play),
  { discard: true }
)
