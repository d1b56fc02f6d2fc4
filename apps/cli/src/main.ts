import { runProcess } from "@countersign/runtime"
import { program } from "./Program.js"

runProcess(program(process.argv.slice(2)))
