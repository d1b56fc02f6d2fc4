import { type Command, newCommand, sendCommand } from "./Commands.js"
import { type Dice, diceFor } from "./Dice.js"
import { openNotes } from "./Notes.js"
import { openCaller, type Told } from "./Parcels.js"
import { atMost } from "./Waiting.js"
import { mostCommands, type World } from "./World.js"

/** What the clients sent, and what they were told. */
export interface Work {
  readonly commands: ReadonlyArray<Command>
  readonly told: ReadonlyArray<Told>
  readonly acknowledged: ReadonlyArray<string>
  readonly callersKilled: number
}

/** Keeps every kind of client busy while `meanwhile` runs, and then lets each finish what it has begun. */
export const runWorkload = async (world: World, seed: number, meanwhile: () => Promise<unknown>): Promise<Work> => {
  const [notes, commands] = [await openNotes(world), Array<Command>()]
  const callers = Array.from({ length: world.hasSpares ? 2 : 1 }, () => openCaller(world))
  let going = true
  const client = async (kind: string, act: (key: string, dice: Dice) => Promise<void>): Promise<void> => {
    while (going) {
      const turn = world.nextTurn(kind)
      if (kind === "command" && turn > mostCommands)
        throw new Error("The round is too long. Play several, with --rounds.")
      await act(`${kind[0]}${turn}`, diceFor(seed, kind, turn))
    }
  }
  const command = (key: string, dice: Dice): Promise<void> =>
    sendCommand(world, commands[commands.push(newCommand(key, dice, commands)) - 1] as Command, dice)

  const clients = Promise.all([
    ...[1, 2, 3, 4].map(() => client("command", command)),
    ...callers.flatMap(({ send }) => Array.from({ length: 4 }, () => client("parcel", send))),
    client("note", notes.inTransaction),
    client("burst", notes.burst)
  ])
  try {
    await Promise.race([meanwhile(), clients]).finally(() => (going = false))
    if (!(await atMost(150_000, clients))) throw new Error("Gave up waiting until the clients have their answers.")
  } finally {
    for (const { close } of callers) close()
  }
  await Promise.all([notes.close(), world.relay.drained()])
  return {
    commands,
    told: callers.flatMap(({ told }) => told),
    acknowledged: notes.acknowledged,
    callersKilled: callers.reduce((sum, { kills }) => sum + kills(), 0)
  }
}
