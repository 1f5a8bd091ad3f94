// `npm start`: deploys bin/app.ts to the sandbox with the real CDK CLI, and puts the cluster through its paces.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { GetObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { canBumpRevision } from '../../lib/model/upgrades/releases';
import { Sandbox, until, ZONES_CONTEXT } from '../sandbox';
import { ensureTools } from '../sandbox/tools';
import { startMirror, type Mirror } from '../sandbox/tools/mirror';
import { EtcdAccess, untilStatus } from '../support/etcd-access';
import { memberTier } from '../support/member-tier';
import { BUNDLES, cdkEtcd, printedBy } from '../support/run';

const STACK = 'EtcdExample';
const startedAt = performance.now();

function step(title: string) {
  console.log(`\n[${String(Math.round((performance.now() - startedAt) / 1000)).padStart(3)} s] ${title}`);
}

function show(text: string) {
  console.log(text.trimEnd().replace(/^/gm, '        '));
}

function expectEqual(found: string, wanted: string) {
  if (found !== wanted) throw new Error(`Expected '${wanted}', but found '${found}'`);
}

/** Points the example app at the mirror, which serves the etcd that this computer has. */
async function appContext(mirror: Mirror): Promise<Record<string, string>> {
  const { etcd } = await ensureTools();
  const { version, sha256 } = await mirror.publish(etcd.default);
  const context = { etcdVersion: version, etcdSha256: sha256, etcdMirror: mirror.url };
  if (canBumpRevision(version)) return context;
  const extra = await mirror.publish(etcd['3.5']);
  return { ...context, extraVersion: extra.version, extraSha256: extra.sha256 };
}

async function deployExample(sandbox: Sandbox, context: Record<string, string>) {
  step(`cdk deploy: bin/app.ts, with etcd ${context.etcdVersion}`);
  const args = Object.entries(context).flatMap(([key, value]) => ['--context', `${key}=${value}`]);
  const milestones = /CREATE_COMPLETE.*(AutoScalingGroup|WaitCondition|EtcdSpec|::Stack)|FAILED|Synthesis time/;
  const onOutput = (text: string) => {
    for (const line of text.split('\n').filter((each) => milestones.test(each))) {
      const [status, type, resource] = line.split('|').slice(-3);
      show(resource ? `${status!.trim()}  ${type!.trim()}  ${resource.trim().split(' ')[0]}` : line.trim());
    }
  };
  // With the zones in the CLI's own settings, it synthesizes once and leaves no cdk.context.json behind.
  writeFileSync(join(sandbox.directory, '.cdk.json'), JSON.stringify({ context: ZONES_CONTEXT }));
  const env = { HOME: sandbox.directory };
  const { code, output } = await sandbox.cdk(['deploy', '--require-approval', 'never', ...args], { env, onOutput });
  if (code !== 0) throw new Error(`cdk deploy failed:\n${output}`);
}

async function writeAndRead(etcd: EtcdAccess) {
  step('Write and read a key over mutual TLS, with the client certificate from Secrets Manager');
  show(`$ etcdctl put greeting hello\n${await etcd.etcdctl(['put', 'greeting', 'hello'])}`);
  const value = await etcd.etcdctl(['get', 'greeting', '--print-value-only']);
  show(`$ etcdctl get greeting --print-value-only\n${value}`);
  expectEqual(value, 'hello');
}

async function showSnapshot(sandbox: Sandbox) {
  step('Look at the encrypted snapshot in S3');
  const { lastSnapshot } = await untilStatus(sandbox, STACK, 'a snapshot', (status) => status.lastSnapshot);
  const { host, pathname } = new URL(lastSnapshot!.location);
  const command = new GetObjectCommand({ Bucket: host, Key: pathname.slice(1) });
  const object = await new S3Client(sandbox.clientConfig).send(command);
  const [format, recipient] = (await object.Body!.transformToString('latin1')).split('\n');
  show(`${lastSnapshot!.location}\n${object.ContentLength} bytes, starting:\n  ${format}\n  ${recipient}`);
  expectEqual(format!, 'age-encryption.org/v1');
}

async function deleteAndRevert(sandbox: Sandbox, etcd: EtcdAccess) {
  step('Delete some keys by mistake, while others go on writing');
  for (const name of ['currency', 'limit']) await etcd.put(`/payments/${name}`, name === 'limit' ? '500' : 'EUR');
  show(`$ etcdctl del /payments/ --prefix\n${await etcd.etcdctl(['del', '/payments/', '--prefix'])}`);
  await etcd.put('/orders/1', 'written-since');

  step('Find the deletion in the backups, and revert it');
  const cli = async (...args: string[]) => printedBy(await cdkEtcd(sandbox.env, ...args));
  const history = ['history', STACK, '/payments/', '--prefix'];
  const events = await until(
    'the log',
    () => cli(...history).then((text) => text.includes('DELETE') && text),
    60_000,
    1_000,
  );
  show(`$ cdk-etcd ${history.join(' ')}\n${events}`);
  const revert = [
    'revert',
    STACK,
    '--prefix',
    '/payments/',
    '--revision',
    String(Number(/(\d+) +DELETE/.exec(events)![1]) - 1),
    '--yes',
  ];
  show(`$ cdk-etcd ${revert.join(' ')}\n${await cli(...revert)}`);
  const values = await etcd.etcdctl(['get', '/', '--prefix', '--print-value-only']);
  show(`$ etcdctl get / --prefix --print-value-only\n${values}`);
  expectEqual(values, 'written-since\nEUR\n500');
}

async function killAndRejoin(sandbox: Sandbox, etcd: EtcdAccess) {
  const { members, leader } = await untilStatus(sandbox, STACK, 'a leader', (status) => status.leader);
  const { name, address, instanceId } = members.find((member) => member.name === leader)!;
  step(`Kill the machine of the leader, ${name} (${instanceId})`);
  await sandbox.kill(instanceId!);
  const others = etcd.addresses().filter((each) => each !== address);
  await until('a new leader', () =>
    etcd.etcdctl(['put', 'meanwhile', 'still-serving', '--command-timeout=1s'], others),
  );
  show('The other two accepted a write: meanwhile = still-serving');

  step('Wait for its replacement to take over the volume and the address');
  const replacement = (status: { members: typeof members }) => status.members.find((member) => member.name === name)!;
  const status = await untilStatus(
    sandbox,
    STACK,
    'the replacement to rejoin',
    (now) => now.health === 'healthy' && replacement(now).instanceId !== instanceId,
  );
  const [before, meanwhile] = [await etcd.readAt(address, 'greeting'), await etcd.readAt(address, 'meanwhile')];
  show(`${name} is now on ${replacement(status).instanceId}, and has greeting = ${before}, meanwhile = ${meanwhile}`);
  expectEqual(`${before} ${meanwhile}`, 'hello still-serving');

  step(`cdk-etcd status ${STACK}`);
  show((await cdkEtcd(sandbox.env, 'status', STACK)).stdout);
}

function explainHowToUse(sandbox: Sandbox, etcd: EtcdAccess, context: Record<string, string>) {
  const quote = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;
  const cdkContext = Object.entries(context).map(([key, value]) => `--context ${quote(`${key}=${value}`)}`);
  const script = join(sandbox.directory, 'env.sh');
  const lines = [
    'unset AWS_PROFILE AWS_SESSION_TOKEN',
    ...Object.entries({ ...sandbox.env, ...etcd.env() }).map(([name, value]) => `export ${name}=${quote(value)}`),
    `etcdctl() { ${quote(etcd.program)} "$@"; }`,
    `cdk() { HOME=${quote(sandbox.directory)} ${quote(resolve('node_modules/.bin/cdk'))} "$@" --no-notices ${cdkContext.join(' ')}; }`,
    `cdk-etcd() { node ${quote(join(BUNDLES, 'cdk-etcd.js'))} "$@"; }`,
  ];
  writeFileSync(script, `${lines.join('\n')}\n`);
  step('The cluster stays up until you press Ctrl-C. In another bash or zsh, in this directory:');
  show([`source ${script}`, 'etcdctl get greeting', `cdk-etcd status ${STACK}`, 'cdk diff'].join('\n'));
}

async function main() {
  const { keep } = parseArgs({ options: { keep: { type: 'boolean' } } }).values;
  const interrupted = Promise.race(['SIGINT', 'SIGTERM'].map((signal) => once(process, signal)));
  // A terminal's Ctrl-C can arrive twice, once by way of npm, and must not cut the cleaning short.
  process.on('SIGINT', () => undefined);

  step('Start the sandbox: an AWS account on loopback, with real S3, etcd and Lambda code');
  const [sandbox, mirror] = await Promise.all([memberTier().then((tier) => Sandbox.start({ tier })), startMirror()]);
  const tour = async () => {
    const context = await appContext(mirror);
    await deployExample(sandbox, context);
    const etcd = await EtcdAccess.open(sandbox, `${STACK}-Etcd`);
    await writeAndRead(etcd);
    await showSnapshot(sandbox);
    await deleteAndRevert(sandbox, etcd);
    await killAndRejoin(sandbox, etcd);
    if (keep) explainHowToUse(sandbox, etcd, context);
    return true;
  };
  try {
    const finished = await Promise.race([tour(), interrupted.then(() => false)]);
    if (!finished) throw new Error('Interrupted');
    if (keep) await interrupted;
  } finally {
    step('Clean up');
    await Promise.all([sandbox.stop(), mirror.stop()]);
  }
  step('Done');
}

main().then(
  () => process.exit(0),
  (error) => {
    console.error(error instanceof Error ? error.message : error);
    process.exit(1);
  },
);
