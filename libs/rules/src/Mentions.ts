import type { Rule } from "./RuleSet.js"

const readByPatterns = "input.command input.cwd input.root input.home input.paths input.via"

/** Whether a rule may read a variable or a field of this name. It errs towards yes. */
export const mentions = ({ when, limit, command, path }: Rule, name: string): boolean =>
  [when, limit?.sum, limit?.per, (command ?? path) && readByPatterns].some((text) => text?.includes(name))
