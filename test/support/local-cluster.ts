import { randomInt } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EtcdClient } from '../../lib/etcd/client';
import { ProcessGroup } from '../sandbox/support/process-group';
import { ensureTools } from '../sandbox/tools';
import { until } from '../sandbox/until';
import { QUICK } from './etcd-data';

/** Three etcd members that no stack owns, on loopback addresses of their own. */
export async function startLocalCluster(flags: readonly string[] = []) {
  const program = join((await ensureTools()).etcd.default.directory, 'etcd');
  const directory = mkdtempSync(join(tmpdir(), 'local-cluster-'));
  const subnet = `127.${randomInt(1, 255)}.${randomInt(0, 256)}`;
  const peer = (index: number) => `http://${subnet}.${index}:2380`;
  const members = [1, 2, 3].map((index) => {
    const url = `http://${subnet}.${index}:2379`;
    const args = [
      ...[`--name=m${index}`, `--listen-client-urls=${url}`, `--advertise-client-urls=${url}`],
      ...[`--listen-peer-urls=${peer(index)}`, `--initial-advertise-peer-urls=${peer(index)}`],
      ...[`--initial-cluster=${[1, 2, 3].map((each) => `m${each}=${peer(each)}`).join()}`, ...QUICK, ...flags],
    ];
    const dataDirectory = join(directory, `m${index}.etcd`);
    const start = () => new ProcessGroup(program, args, { cwd: directory, env: {}, stdio: 'ignore' });
    return {
      target: { url },
      dataDirectory,
      group: start(),
      /** It does not wait for the member to serve. */
      async restart() {
        await this.group.kill();
        this.group = start();
      },
    };
  });
  const leads = ({ target }: (typeof members)[number]) => {
    const client = new EtcdClient(target);
    const isLeader = client.status().then(({ isLeader }) => isLeader);
    return isLeader.finally(() => client.close());
  };
  const leader = () => until('a leader', async () => members[(await Promise.all(members.map(leads))).indexOf(true)]);
  const first = await leader();
  return {
    /** The first leader comes first. */
    members: [first, ...members.filter((member) => member !== first)],
    directory,
    async stop() {
      await Promise.all(members.map(({ group }) => group.kill()));
      rmSync(directory, { recursive: true, force: true });
    },
  };
}
