const escape = (character: string): string => `\\u{${character.codePointAt(0)?.toString(16)}}`

/** Text for a terminal: control, invisible and direction-changing characters are shown, not obeyed. */
export const inert = (text: string): string =>
  text.replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu, escape)
