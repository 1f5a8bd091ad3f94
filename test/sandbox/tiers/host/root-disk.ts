import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { copyFile, mkdir, rename, rm, symlink, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { run } from '../../tools/programs';
import type { LaunchRequest } from '../tier';

/** Debian's housekeeping, which would only add noise to the journal. */
const MASKED_UNITS = ['timers.target', 'getty.target', 'systemd-logind.service', 'e2scrub_reap.service'];

/** A machine's own changes, laid over the image that all machines share. */
export class RootDisk {
  readonly root: string;
  private mounted = false;

  constructor(private readonly directory: string) {
    this.root = path.join(directory, 'root');
  }

  async create(image: string, request: LaunchRequest): Promise<void> {
    const [upper, work] = [path.join(this.directory, 'upper'), path.join(this.directory, 'work')];
    for (const directory of [this.root, upper, work]) await mkdir(directory, { recursive: true });
    const layers = `lowerdir=${image},upperdir=${upper},workdir=${work}`;
    await run('mount', ['-t', 'overlay', '-o', layers, 'overlay', this.root]);
    this.mounted = true;

    await run('cp', ['--recursive', `${path.join(__dirname, 'guest')}/.`, this.root]);
    await this.link('usr/bin/sh', 'bash');
    await this.link('etc/systemd/system/graphical.target.wants/cloud-final.service', '../cloud-final.service');
    for (const unit of MASKED_UNITS) await this.link(`etc/systemd/system/${unit}`, '/dev/null');

    const hostname = `ip-${request.address.replaceAll('.', '-')}`;
    await this.write('etc/hostname', `${hostname}\n`);
    await this.write('etc/hosts', `127.0.0.1 localhost\n${request.address} ${hostname}\n`);
    await this.write('etc/resolv.conf', '');
    await this.write('etc/machine-id', `${randomUUID().replaceAll('-', '')}\n`);
    await this.write('etc/systemd/system.conf.d/sandbox.conf', defaultEnvironment(request.env));
    if (request.userData) await this.write('var/lib/cloud/user-data', request.userData, 0o700);
  }

  async skewClock(unit: string, seconds: number, faketime: string): Promise<void> {
    const [library, offset] = ['opt/sandbox/libfaketime.so', 'etc/faketimerc'];
    if (!existsSync(path.join(this.root, library))) await copyFile(faketime, await this.vacate(library));
    // By rename, since a running process reads it every second.
    await this.write(`${offset}.new`, `${seconds < 0 ? '' : '+'}${seconds}\n`);
    await rename(path.join(this.root, `${offset}.new`), path.join(this.root, offset));
    // As when a real clock is set, the monotonic one and the times of files stay as they are.
    const settings = `LD_PRELOAD=/${library} FAKETIME_CACHE_DURATION=1 FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1`;
    await this.write(`etc/systemd/system/${unit}.d/clock.conf`, `[Service]\nEnvironment=${settings}\n`);
  }

  /** Read from outside, so that it works whether or not the machine runs. */
  journal(): Promise<string> {
    const directory = path.join(this.root, 'var/log/journal');
    return run('journalctl', ['--directory', directory, '--output=short-precise', '--no-hostname', '--all', '--quiet']);
  }

  async remove(): Promise<void> {
    // Lazily, since a reader of the journal may still have it open.
    if (this.mounted) await run('umount', ['--lazy', this.root]);
    await rm(this.directory, { recursive: true, force: true });
  }

  private async write(file: string, content: string, mode = 0o644): Promise<void> {
    await writeFile(await this.vacate(file), content, { mode });
  }

  private async link(file: string, target: string): Promise<void> {
    await symlink(target, await this.vacate(file));
  }

  /** What is there may be an absolute symlink, which from outside the machine would lead to this system's own file. */
  private async vacate(file: string): Promise<string> {
    const absolute = path.join(this.root, file);
    await mkdir(path.dirname(absolute), { recursive: true });
    await rm(absolute, { force: true });
    return absolute;
  }
}

function defaultEnvironment(env: LaunchRequest['env']): string {
  // systemd reads quotes and backslashes as JSON writes them, but gives % a meaning.
  const assignments = Object.entries(env).map(([name, value]) => JSON.stringify(`${name}=${value}`));
  return ['[Manager]', ...assignments.map((text) => `DefaultEnvironment=${text.replaceAll('%', '%%')}`), ''].join('\n');
}
