const commentsAndQuotes = /--.*|\/\*[^]*?\*\/|\be'(?:\\[^]|[^'\\])*'|'[^']*'|"[^"]*"|(\$(?:[a-z_]\w*)?\$)[^]*?\1/gi
const control =
  /(?:^|;)\s*(?:begin|start|commit|end|abort|prepare\s+transaction|rollback(?!\s+(?:(?:work|transaction)\s+)?to\b))\b/i

/** Whether SQL text begins or ends a transaction. It guards against mistakes, not against a hostile handler. */
export const controlsTransaction = (text: string): boolean => control.test(text.replace(commentsAndQuotes, " "))
