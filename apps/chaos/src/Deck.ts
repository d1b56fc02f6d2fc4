// When each fault falls. They are dealt like cards, so that no kind is left to chance.
import { setTimeout as sleep } from "node:timers/promises"
import { Array } from "effect"
import { type Dice, diceFor } from "./Dice.js"
import { type Fault, faults, type Kind } from "./Faults.js"
import type { World } from "./World.js"

const faultOf = (kind: Kind): Fault => faults[kind]

/** The first cards are one of each kind, so that a short round has each. */
const deal = (kinds: ReadonlyArray<Kind>, count: number, dice: Dice): ReadonlyArray<Kind> => {
  const more = kinds.flatMap((kind) => Array.replicate(kind, faultOf(kind).cards).slice(1))
  return dice.shuffle([...dice.shuffle(kinds), ...dice.shuffle(more)].slice(0, count))
}

/** Only faults that were seen to bite are counted. One that misses is tried again. */
export const inflict = async (world: World, seed: number, kinds: ReadonlyArray<Kind>, count: number): Promise<void> => {
  const play = async (kind: Kind, dice: Dice): Promise<void> => {
    const { act, inflict } = faultOf(kind)
    for (let tries = 0; tries < 10; tries++) {
      await sleep(dice.below(act ? 800 : 2000))
      world.note(`${kind}: begins`)
      const bit = await inflict(world, dice)
      world.note(`${kind}: ${bit ? "has bitten" : "has missed"}`)
      if (bit) return void world.bitten.push(kind)
    }
    throw new Error(`The fault "${kind}" never bit.`)
  }

  for (let dealt = 0; dealt < count && world.violations.length === 0;) {
    const hand = deal(kinds, count - dealt, diceFor(seed, "deck", dealt)).map((kind, at) => ({
      kind,
      dice: diceFor(seed, "fault", dealt + at)
    }))
    const playAct = (act: Fault["act"]): Promise<unknown> => {
      const cards = hand.filter(({ kind }) => faultOf(kind).act === act)
      return Promise.all(
        Object.values(Array.groupBy(cards, ({ kind }) => faultOf(kind).lane)).map(async (lane) => {
          for (const { kind, dice } of lane) await play(kind, dice)
        })
      )
    }
    await Promise.all([playAct(undefined), playAct("hang").then(() => playAct("outage"))])
    dealt += hand.length
  }
}
