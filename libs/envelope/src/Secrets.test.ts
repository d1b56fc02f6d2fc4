import { randomUUID } from "node:crypto"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { ConfigProvider, Effect, Redacted } from "effect"
import { afterAll, expect, it } from "vitest"
import { loadSecrets } from "./Secrets.js"

const folder = mkdtempSync(join(tmpdir(), "countersign-secrets-"))
afterAll(() => rmSync(folder, { recursive: true }))

const fileOf = (content: string | Uint8Array) => {
  const path = join(folder, randomUUID())
  writeFileSync(path, content)
  return path
}

const load = (variables: Record<string, string>, file?: string) =>
  loadSecrets({ file }).pipe(
    Effect.match({ onSuccess: (secrets) => secrets.map(Redacted.value), onFailure: ({ reason }) => reason }),
    Effect.withConfigProvider(ConfigProvider.fromMap(new Map(Object.entries(variables)))),
    Effect.runPromise
  )

const variables = { COUNTERSIGN_ENVELOPE_SECRET: " new,1 ", COUNTERSIGN_ENVELOPE_SECRET_PREVIOUS: "old" }

it("prefers the given file, then the named file, then the variables", async () => {
  const named = { ...variables, COUNTERSIGN_ENVELOPE_SECRET_FILE: fileOf("named") }
  expect(await load(named, fileOf("\ufeffone\r\n\r\n \n two \n"))).toEqual(["one", " two "])
  expect(await load(named)).toEqual(["named"])
  expect(await load(variables)).toEqual([" new,1 ", "old"])
})

it("never signs with the previous secret alone", async () => {
  expect(await load({ ...variables, COUNTERSIGN_ENVELOPE_SECRET: "" })).toBe("MissingSecret")
})

it("does not fall back from a file that it cannot use", async () => {
  const contents = ["\n", Buffer.from("secret", "utf16le"), Buffer.from([0xff]), "a".repeat(64 * 1024 + 1)]
  for (const file of [...contents.map(fileOf), join(folder, "absent"), folder, ""]) {
    expect(await load(variables, file)).toBe("MissingSecret")
  }
})
