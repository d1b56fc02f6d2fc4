// What the office, its clients and the checker agree on.

export const refundCents = { small: 50_00, large: 150_00 } as const

/** Of every database effect. */
export const deadlineMillis = 10_000

/** So many letters in a row are meant for one sack, and a limit lets only some of them in. */
export const sack = { sent: 4, most: 3 } as const
