/** Where an element stands, so that the focus can stay near there once a refresh has taken the element away. */
export interface Spot {
  readonly element: HTMLElement
  readonly row: HTMLElement | null
  readonly section: HTMLElement | null
}

export const spotOf = (element: HTMLElement): Spot => ({
  element,
  row: element.closest("li"),
  section: element.closest("section, article, main")
})

/** The element, or else the button that has taken its place, or else its section. It leaves a focus that is in use. */
export const keepFocusAt = ({ element, row, section }: Spot): void => {
  // A dialog that has just closed may still have it.
  if (!document.activeElement?.matches("body, dialog:not([open]), dialog:not([open]) *")) return
  const nearest = [element, row?.querySelector("button"), section].find((each) => each?.isConnected)
  if (section && nearest === section) section.tabIndex = -1
  nearest?.focus({ preventScroll: true })
}
