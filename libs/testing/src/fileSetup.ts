import { afterAll } from "vitest"
import { dropDatabases } from "./Databases.js"

afterAll(dropDatabases)
