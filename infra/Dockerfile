# From the root of the repository: docker build -f infra/Dockerfile -t countersign .
FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json tsconfig.base.json tsdown.config.ts ./
COPY migrations migrations
COPY infra/grants.sql infra/
COPY libs libs
COPY apps apps
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
ENV NODE_ENV=production
WORKDIR /app
# Root owns these, so the process can change none of them, and cannot make an embedded database by mistake.
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json LICENSE ./
COPY infra/roles.sql infra/grants.sql infra/
RUN ln -s /app/dist/cli.js /usr/local/bin/countersign
# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
EXPOSE 7420 7421
ENTRYPOINT ["countersign"]
CMD ["serve", "--host", "0.0.0.0"]
