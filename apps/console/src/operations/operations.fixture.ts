import type { Page } from "playwright-core"
import { button, sees } from "../browser.fixture.js"

export const operate = (page: Page) => {
  const dialog = page.getByRole("dialog")
  const row = (text: string | RegExp) => page.getByRole("listitem").filter({ hasText: text })
  return {
    dialog,
    row,
    /** Has the page read everything again, as it does when its tab is returned to. */
    refresh: () => page.evaluate("document.dispatchEvent(new Event('visibilitychange', { bubbles: true }))"),
    /** The name of the button or the section that has the focus. */
    focused: () =>
      page.evaluate(
        "(document.activeElement.querySelector(':scope > header > h2') ?? document.activeElement).innerText"
      ),
    /** Makes a change, and waits for its receipt. */
    act: async (
      text: string | RegExp,
      opener: string,
      confirmer: string,
      receipt: string | RegExp,
      fill = async () => {}
    ) => {
      await button(row(text), opener).click()
      await fill()
      await button(dialog, confirmer).click()
      await dialog.waitFor({ state: "detached" })
      await sees(page.getByRole("status"), receipt)
    }
  }
}
