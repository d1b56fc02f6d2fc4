import { erasing } from "./erasing.fixture.js"
import { keeping } from "./keeping.fixture.js"
import { racing } from "./racing.fixture.js"

for (const suite of [keeping, erasing, racing]) suite(() => ({ objects: async () => new Map() }))
