npx esbuild app.ts --bundle --platform=node --format=cjs --outfile=out/app.cjs

npx esbuild app.ts --bundle --platform=node --format=esm --outfile=out/app.mjs \
  --banner:js='const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);'
