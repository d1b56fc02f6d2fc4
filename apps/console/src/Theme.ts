import { useLayoutEffect } from "preact/hooks"
import { stored, useWatched } from "./Stored.js"

/** Null follows the system. */
const chosen = stored("theme")

export const useTheme = (): void => {
  const theme = useWatched(chosen)
  useLayoutEffect(() => void (document.documentElement.style.colorScheme = theme ?? ""), [theme])
}

/** Switching back to what the system has follows the system again. */
export const switchTheme = (): void => {
  const [system, other] = matchMedia("(prefers-color-scheme: dark)").matches ? ["dark", "light"] : ["light", "dark"]
  chosen.set((chosen.get() ?? system) === system ? other : null)
}
