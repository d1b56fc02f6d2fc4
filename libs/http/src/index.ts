export { makeApp } from "./App.js"
