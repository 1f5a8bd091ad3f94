#!/usr/bin/env bash
# Runs a command with a network, mounts and processes of its own. The network has only loopback, and no route out.
# Whatever the command leaves running or mounted ends with it.
set -euo pipefail

fail() {
  echo "$1" >&2
  exit 2
}

if [[ ${1-} != --inside ]]; then
  [[ $# -gt 0 ]] || fail "Usage: $0 COMMAND..."
  [[ $EUID -eq 0 ]] || fail "Run $0 as root: it creates namespaces."
  command -v ip >/dev/null || fail "Install iproute2: $0 needs ip."
  exec unshare --net --mount --pid --fork --kill-child --mount-proc -- "$BASH" "$0" --inside "$@"
fi
shift
[[ $$ -eq 1 ]] || fail "Usage: $0 COMMAND..."

ip link set lo up
mount -t tmpfs -o mode=755 tmpfs /run

# Machines use cgroup v2, as Amazon Linux 2023 does, also where this system mounts both versions.
if [[ -e /sys/fs/cgroup/unified/cgroup.procs ]]; then
  mount --bind /sys/fs/cgroup/unified /sys/fs/cgroup
fi

# The host tier changes no network but the one named here.
readlink /proc/self/ns/net >/run/private-network

# Not exec: this shell is PID 1, and has to stay to reap orphans.
"$@" || exit
