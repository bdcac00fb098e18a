#!/bin/sh
# The init container of the Node.js and Python agents. It copies /agent, which holds an agent and its
# loader, into the volume at /tmp, and adds the pod's settings:
#
#   agent/settings/{server,key,pin}       one value each, with no newline
#   agent/settings/{ca.pem,proxy}         only where they are set
#   agent/settings/agent.config           key=value lines
#   agent/settings/agent.metadata.json    the name and tags; never an empty file
#   agent/logs/                           writable by any user
#
# Each value has a file of its own, so nothing needs escaping. The argument is the loader that the pod expects.
set -eu
# The application may run as any user and group.
umask 022

fail() {
  echo "kubegraft installer: $1" >&2
  exit 1
}

from_secret() {
  [ -r "/etc/lightrun/secret/$1" ] || fail "$2 is not set, and /etc/lightrun/secret/$1 is missing or unreadable"
  cat "/etc/lightrun/secret/$1"
}

[ -e "${1:-/agent}" ] || fail "this image has no $1; set initContainer.image to the installer for this runtime"

# printf is built into the shell, so the key is on no command line. $(...) drops trailing newlines.
key=$(printf %s "${LIGHTRUN_KEY:-}")
pin=$(printf %s "${PINNED_CERT:-}")
[ -n "$key" ] || key=$(from_secret lightrun_key LIGHTRUN_KEY)
[ -n "$pin" ] || pin=$(from_secret pinned_cert_hash PINNED_CERT)
[ -n "$key" ] || fail "the Secret's lightrun_key is empty"
[ -n "$pin" ] || fail "the Secret's pinned_cert_hash is empty"
[ -n "${LIGHTRUN_SERVER:-}" ] || fail "LIGHTRUN_SERVER is not set"
for file in /tmp/cm/agent.config /tmp/cm/agent.metadata.json; do
  [ -r $file ] || fail "$file is missing or unreadable"
done
[ -w /tmp ] || fail "/tmp is not writable; mount the shared volume there"

# Made aside and then renamed, so that a run that is killed never leaves half an agent.
work=$(mktemp -d /tmp/.install.XXXXXX)
cp -R /agent "$work/agent"
mkdir "$work/agent/settings"
mkdir -m 1777 "$work/agent/logs"
cd "$work/agent/settings"
printf %s "$LIGHTRUN_SERVER" >server
printf %s "$key" >key
printf %s "$pin" >pin
[ -z "${LIGHTRUN_CA:-}" ] || printf '%s\n' "$LIGHTRUN_CA" >ca.pem
[ -z "${LIGHTRUN_PROXY:-}" ] || printf %s "$LIGHTRUN_PROXY" >proxy
cat /tmp/cm/agent.config >agent.config
cat /tmp/cm/agent.metadata.json >agent.metadata.json
grep -q '[^[:space:]]' agent.metadata.json || echo '{"registration":{"displayName":"","tags":[]}}' >agent.metadata.json

cd /tmp
[ ! -e agent ] || mv agent "$work/previous"
mv "$work/agent" agent
# An earlier result may hold folders of the application's user, which this one cannot empty.
rm -rf /tmp/.install.* 2>/dev/null || true
echo "kubegraft installer: the agent is installed, for $LIGHTRUN_SERVER"
