/**
 * Whether a standing approval may cover all calls on a request's target. An action without targets has its own name
 * for one, which would cover all of its calls. And no target bounds what a shell line does.
 */
export const targetNarrows = ({ actionName, targetId }: Readonly<Record<"actionName" | "targetId", string>>): boolean =>
  targetId !== actionName && actionName !== "shell.run"
