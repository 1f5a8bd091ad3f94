import { mkdtempSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { EtcdBuild } from '../sandbox/tools';

function buildOf(parent: string, version: string, script: string): EtcdBuild {
  const directory = mkdtempSync(join(parent, 'bad-release-'));
  writeFileSync(join(directory, 'etcd'), `#!/bin/sh\n${script}`, { mode: 0o755 });
  return { version, directory };
}

/** An etcd that knows its version, and otherwise exits with `error`. */
export function neverStarting(parent: string, error: string): EtcdBuild {
  const script = `[ "$1" = --version ] && exec echo 'etcd Version: 3.5.99'
    echo '{"level":"fatal","msg":"discovery failed","error":"${error}"}' >&2; exit 1`;
  return buildOf(parent, '3.5.99', script);
}

/** The real etcd on the first `survivors` members to start it, and a panic on the next. A rehearsal passes. */
export function crashingAfter(parent: string, real: EtcdBuild, survivors: number) {
  const started = mkdtempSync(join(parent, 'started-'));
  const script = `for word; do case $word in --name=*) name=\${word#*=};; esac; done
    if [ "$1" != --version ] && [ -n "$name" ] && [ ! -e '${started}'/$name ]; then
      [ $(ls '${started}' | wc -l) -lt ${survivors} ] || { echo 'panic: illegal instruction'; exit 2; }
      touch '${started}'/$name
    fi
    exec '${real.directory}/etcd' "$@"`;
  return { build: buildOf(parent, real.version, script), startedOn: () => readdirSync(started) };
}
