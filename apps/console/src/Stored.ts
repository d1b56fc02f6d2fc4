import { useEffect, useState } from "preact/hooks"

/** A text that every tab of this console shares. */
export interface Stored {
  readonly get: () => string | null
  readonly set: (value: string | null) => void
  readonly watch: (listener: () => void) => () => void
}

/** Where the browser refuses storage, the value lasts as long as the page. */
export const stored = (name: string): Stored => {
  // One origin can serve several consoles under different prefixes.
  const key = `countersign ${location.pathname} ${name}`
  const listeners = new Set<() => void>()
  let unsaved: string | null = null
  const tell = (): void => listeners.forEach((listener) => listener())
  addEventListener("storage", tell)
  return {
    get: () => {
      try {
        return unsaved ?? localStorage.getItem(key)
      } catch {
        return null
      }
    },
    set: (value) => {
      try {
        unsaved = null
        if (value === null) localStorage.removeItem(key)
        else localStorage.setItem(key, value)
      } catch {
        unsaved = value
      }
      tell()
    },
    watch: (listener) => {
      listeners.add(listener)
      return () => listeners.delete(listener)
    }
  }
}

export const useWatched = <A>({ get, watch }: { get: () => A; watch: Stored["watch"] }): A => {
  const [value, setValue] = useState(get)
  useEffect(() => {
    const read = (): void => setValue(get())
    // It may have changed between the render and this effect.
    read()
    return watch(read)
  }, [get, watch])
  return value
}
