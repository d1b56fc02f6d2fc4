// The part of graphile-worker that we use, as an ES module. The build has a copy of that CommonJS package, and an
// `import()` of the copy itself reads its default export, which tsx and other loaders have unwrapped already.
export { Logger, run, runMigrations, runOnce } from "graphile-worker"
