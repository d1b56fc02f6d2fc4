export {
  type Address,
  CountersignHttp,
  type CountersignHttpService,
  type HttpHandler,
  openHttpHandler
} from "./Server.js"
