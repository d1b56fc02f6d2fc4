import { countShipped } from "./count.js"
import { ship } from "./ship.js"

void ship("ord_1").then(async (shipped) => console.log(shipped, await countShipped()))
