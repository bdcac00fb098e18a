# The installer of Lightrun's Node.js agent. Build it with `make images`; the context is images/.
# The agent is Lightrun's and comes from npm, so keep the image in a registry of your own.
#
# The build needs npm. The runtime needs only a POSIX shell and its usual commands.
ARG BUILD_IMAGE=node:22-slim
ARG RUNTIME_IMAGE=busybox:1.37

FROM ${BUILD_IMAGE} AS build
# The loader reaches into the agent, so run `make loaders` before you change either of these.
ARG AGENT_VERSION=1.69.1
# The agent's dependencies are the newest that were published by this day.
ARG PUBLISHED_BEFORE=2026-12-28
WORKDIR /agent
# It is all JavaScript, so it needs no install script and suits any processor and libc.
# Every pod copies the result, so types and source maps are left behind.
RUN npm install --prefix . --ignore-scripts --no-save --no-package-lock --no-audit --no-fund \
      --no-update-notifier --loglevel=error --before="${PUBLISHED_BEFORE}" "lightrun@${AGENT_VERSION}" \
 && rm -rf node_modules/.bin node_modules/.package-lock.json \
 && find node_modules -type f \( -name '*.ts' -o -name '*.map' \) -delete
COPY node/*.cjs ./
RUN chmod -R a+rX .

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="kubegraft-installer-node"
COPY --from=build /agent /agent
COPY --chmod=0755 install.sh /install.sh
USER 1000
CMD ["/bin/sh", "/install.sh"]
