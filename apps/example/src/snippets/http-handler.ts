import { openHttpHandler } from "countersign/http"
import config from "./first-tool/effect.config.js"

const countersign = await openHttpHandler({ config })
const response = await countersign.fetch(new Request("http://localhost/v1/health/ready"))
console.log(response.status)
await countersign.close()
