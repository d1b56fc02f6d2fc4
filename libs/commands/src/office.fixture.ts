import { query, start } from "@countersign/testing"
import { personTool } from "./people.fixture.js"

export const office = async (options = {}, database?) => {
  const harness = await start({ tools: [personTool(options)] }, database)
  await harness.run(query("create table people (id serial primary key, name text)"))
  return harness
}
