import { existsSync, readdirSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"

/** The pages of the manual in a checkout or an installed package. */
export const pagesIn = (root: string): ReadonlyArray<string> =>
  ["README.md", "CONTRIBUTING.md", ...readdirSync(join(root, "docs")).map((name) => `docs/${name}`)].filter((page) =>
    page.endsWith(".md")
  )

const prose = (file: string): string => readFileSync(file, "utf8").replace(/```[^]*?```/g, "")

const anchorsOf = (file: string): ReadonlyArray<string> =>
  Array.from(prose(file).matchAll(/^#+ (.*)/gm), ([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-")
  )

/** The relative links to a file or a heading that is not there. */
export const brokenLinksIn = (root: string): ReadonlyArray<string> =>
  pagesIn(root).flatMap((page) =>
    Array.from(prose(join(root, page)).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)).flatMap(
      ([link, file, anchor]) => {
        const target = file ? join(root, dirname(page), file) : join(root, page)
        return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor)) ? [] : `${page} ${link}`
      }
    )
  )
