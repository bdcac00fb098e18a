# The installer of Lightrun's Python agent. Build it with `make images`; the context is images/.
# The agent is Lightrun's and comes from PyPI, so keep the image in a registry of your own.
#
# The build needs any Python 3 with venv. The runtime needs only a POSIX shell and its usual commands.
ARG BUILD_IMAGE=python:3.11-slim
ARG RUNTIME_IMAGE=busybox:1.37

FROM ${BUILD_IMAGE} AS build
# The loader reaches into the agent, so run `make loaders` before you change its version.
ARG AGENT_VERSION=1.96.1
ARG RE2_VERSION=1.1
ARG YAML_VERSION=6.0.5
ARG PYTHON_VERSIONS="3.10 3.11 3.12"
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /agent/builds
# The loader does the work of the agent's other dependencies: httplib2, cryptography and psutil.
# PyYAML without its optional library suits every Python.
RUN set -e; python3 -m venv /opt/tools; \
    fetch() { \
      folder=$1 python=$2; shift 2; \
      /opt/tools/bin/pip install --quiet --no-deps --no-compile --only-binary :all: \
        --target "$folder" --python-version "$python" --platform manylinux2014_x86_64 "$@"; \
    }; \
    for version in ${PYTHON_VERSIONS}; do \
      fetch "$version" "$version" "lightrun==${AGENT_VERSION}" "google-re2==${RE2_VERSION}"; \
    done; \
    fetch any 3.11 "pyyaml==${YAML_VERSION}"; \
    rm -r any/_yaml any/yaml/*.so
WORKDIR /agent
COPY python/lightrun-loader/*.py lightrun-loader/
COPY python/kubegraft_loader/*.py kubegraft_loader/
RUN chmod -R a+rX .

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="kubegraft-installer-python"
COPY --from=build /agent /agent
COPY --chmod=0755 install.sh /install.sh
USER 1000
CMD ["/bin/sh", "/install.sh"]
