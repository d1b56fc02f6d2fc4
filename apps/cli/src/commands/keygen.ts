import { ownWords } from "@countersign/model"
import { generateKey, isKeyName } from "@countersign/proof"
import { defaultKeyName } from "@countersign/sealing"
import { Effect, Schema } from "effect"
import { command, type Leaf } from "../Commands.js"
import { flag } from "../Flags.js"

const KeyName = Schema.String.pipe(
  Schema.filter((name) => isKeyName(name) || ownWords("must be at most 200 letters, digits and . _ : / @ -"))
)

export const keygen: Leaf = command({
  name: "keygen",
  summary: "Make a key that signs the log's checkpoints.",
  parameters: { name: flag("name", "NAME", `Shown in each signature. The default is ${defaultKeyName}.`, KeyName) },
  details: "It stores nothing. Give the signing key to the workers alone, and the public key to whoever verifies.",
  run: ({ name = defaultKeyName }) =>
    Effect.sync(() => {
      const json = generateKey(name)
      return { json, text: `COUNTERSIGN_SIGNING_KEY=${json.signingKey}\nCOUNTERSIGN_PUBLIC_KEY=${json.publicKey}` }
    })
})
