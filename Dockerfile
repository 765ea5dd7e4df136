# The everloop command, with an app in /everloop/app. See docs/deploying.md.

# The full image has the compiler that better-sqlite3 needs where it has no prebuilt binary.
FROM node:24-bookworm AS build
WORKDIR /everloop
COPY . .
# Installing also builds. The link lets an app with a package.json of its own import "everloop".
RUN npm ci && npm prune --omit=dev --ignore-scripts && ln -s .. node_modules/everloop

FROM node:24-bookworm-slim
# Temporal's worker trusts the system's certificate authorities, not Node's.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
WORKDIR /everloop
COPY --from=build /everloop/package.json ./
COPY --from=build /everloop/node_modules node_modules
COPY --from=build /everloop/dist dist
COPY examples/travel/app.ts app/
ENV NODE_ENV=production \
    EVERLOOP_LOG_FORMAT=json \
    EVERLOOP_LOG_LEVEL=info \
    EVERLOOP_MONITOR_HOST=0.0.0.0 \
    EVERLOOP_MONITOR_PORT=9464
USER node
EXPOSE 7420 9464
# Node itself, not npm or a shell, so that SIGTERM reaches the worker.
ENTRYPOINT ["node", "dist/cli/main.js"]
CMD ["worker", "app/app.ts"]
