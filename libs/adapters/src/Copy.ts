/** A copy with other values for some members. Unlike a spread, it keeps the class and the hidden members. */
export const copyWith = <Original extends object>(original: Original, members: object): Original =>
  Object.create(Object.getPrototypeOf(original), {
    ...Object.getOwnPropertyDescriptors(original),
    ...Object.getOwnPropertyDescriptors(members)
  })
