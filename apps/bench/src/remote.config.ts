// The server of the case `remote`.
import { defineConfig, type RulesData } from "countersign"

export const oneRule: RulesData = {
  rules: [{ name: "all", action: "gate", when: "size(input.id) > 0", then: "allow" }]
}

export default defineConfig({
  rules: { actions: [{ name: "gate", targetType: "thing", commandTargetField: "id" }], ...oneRule },
  search: false,
  serve: { requestsPerMinute: 1_000_000 }
})
