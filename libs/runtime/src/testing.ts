export { openTestLedger, type TestLedger, type TestLedgerOptions } from "./testing/TestLedger.js"
