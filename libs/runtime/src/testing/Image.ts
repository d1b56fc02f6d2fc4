/** Where the build puts the empty database that every test ledger starts from. */
export const image: URL = new URL(
  `${import.meta.url.endsWith(".ts") ? "../../../../dist" : "."}/empty-database.tar.br`,
  import.meta.url
)
