const formats = new Map<string, Intl.NumberFormat>()

let currencies: ReadonlySet<string> | undefined

/** An amount in a currency's smallest unit, as €1,500.00. It throws rather than round, or guess a currency's digits. */
export const money = (minorUnits: number | bigint, code: string): string => {
  const currency = code.toUpperCase()
  currencies ??= new Set(Intl.supportedValuesOf("currency"))
  if (!currencies.has(currency)) throw new RangeError("Unknown currency.")
  const digits = digitsOf(currency)
  const format =
    formats.get(currency) ?? new Intl.NumberFormat("en", { style: "currency", currency, minimumFractionDigits: digits })
  formats.set(currency, format)
  // Given as text, the amount is formatted exactly, however large.
  return format.format(`${BigInt(minorUnits)}e-${digits}` as unknown as number)
}

/** The minor units of ISO 4217. Intl has the digits that are usually shown, which for IDR or IQD are fewer. */
const digitsOf = (currency: string): number => {
  if ("BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF".includes(currency)) return 0
  if ("BHD IQD JOD KWD LYD OMR TND".includes(currency)) return 3
  return currency === "CLF" || currency === "UYW" ? 4 : 2
}
