// A migration file, as CONTRIBUTING.md describes it.
import { sha256 } from "@countersign/model"
import { migrationFiles } from "./Files.built.js"

export interface IndexStep {
  readonly kind: "index"
  readonly text: string
  readonly name: string
  readonly table: string
}

/** `once` is one transaction. `repeat` is one statement, in a transaction each time, until it returns no row. */
export type Step = Readonly<{ kind: "once" | "repeat"; text: string }> | IndexStep

export interface Migration {
  readonly version: number
  readonly name: string
  readonly checksum: string
  /** Code runs on it if it knows the schema up to this version. */
  readonly oldestCode: number
  readonly steps: ReadonlyArray<Step>
}

const directive = /^-- migrate: (.*)$/gm
const concurrentIndex = /^create (?:unique )?index concurrently if not exists (\w+) on (countersign\.\w+)/m

const stepOf = (kind: "once" | "repeat", text: string): Step => {
  const [, name, table] = concurrentIndex.exec(text) ?? []
  return name && table ? { kind: "index", text, name: `countersign.${name}`, table } : { kind, text }
}

export const parseMigration = ({ name, text }: Readonly<{ name: string; text: string }>): Migration => {
  const version = Number.parseInt(name)
  let oldestCode = version
  const [first = "", ...rest] = text.split(directive)
  const steps = [stepOf("once", first)]
  for (let at = 0; at < rest.length; at += 2) {
    const [word = "", body = ""] = rest.slice(at)
    const compatible = /^compatible with (\d+)$/.exec(word)
    if (compatible) oldestCode = Number(compatible[1])
    else if (word !== "step" && word !== "repeat") throw new Error(`${name}: "${word}" is no directive.`)
    steps.push(stepOf(word === "repeat" ? "repeat" : "once", body))
  }
  return { version, name, checksum: sha256(text), oldestCode, steps: steps.filter((step) => step.text.trim() !== "") }
}

export const shipped = (): ReadonlyArray<Migration> => migrationFiles.map(parseMigration)
