import { RequestFailed, send } from "./Client.js"
import type { Input, RouteName } from "./Types.js"

/** A report or evidence is read as it is made, which can take minutes. */
const timeoutMillis = 30 * 60_000

/** The whole of an answer that is streamed. The server cuts the connection if it fails midway. */
export const fetchFile = async <Name extends RouteName>(name: Name, input: Input<Name>): Promise<Blob> =>
  (await send(name, input, { timeoutMillis })).blob().catch(() => {
    throw new RequestFailed("The download broke off, so none of it is used. Try again.", 0)
  })

export const saveFile = (name: string, contents: Blob): void => {
  const href = URL.createObjectURL(contents)
  Object.assign(document.createElement("a"), { href, download: name }).click()
  setTimeout(() => URL.revokeObjectURL(href), 60_000)
}
