import { App, CfnParameter, Size, Stack, Tags } from 'aws-cdk-lib';
import { InstanceType, Vpc } from 'aws-cdk-lib/aws-ec2';
import { CertificateAuthority, EtcdCluster, EtcdVersion, type EtcdClusterProps } from '../../lib';
import { preflightText } from '../../lib/cli/commands/preflight/text';
import type { DeployedStack, Template } from '../../lib/model/exports/types';
import { preflight, type PreflightInput } from '../../lib/model/preflight';
import type { Preflight } from '../../lib/model/preflight/report';
import type { LiveCluster } from '../../lib/model/preflight/update';
import { ENV, templateOf } from '../support/synth';
import { present, record, reports, spec, status } from './examples';

// The CDK's own template checks take most of a synthesis, and the constructs' tests run them.
process.env.CDK_VALIDATION = 'false';

type Props = Partial<EtcdClusterProps>;

function synth(props: Props | ((stack: Stack) => Props) = {}, ids = ['Etcd']): Template {
  const app = new App();
  const stack = new Stack(app, 'Main', { env: ENV });
  const vpc = new Vpc(stack, 'Vpc');
  const given = typeof props === 'function' ? props(stack) : props;
  for (const id of ids) new EtcdCluster(stack, id, { vpc, version: EtcdVersion.of('3.5.30', SUM), ...given });
  return app.synth().getStackByName('Main').template;
}

/** An edit that the constructs have no prop for. */
function edited(template: Template, pattern: RegExp, replacement: string): Template {
  const text = JSON.stringify(template);
  expect(text).toMatch(pattern);
  return JSON.parse(text.replace(pattern, replacement));
}

const SUM = { sha256: 'f'.repeat(64) };
const SETTINGS = { quotaBytes: 2 ** 31, historySeconds: 3600 };
const BASE = synth();
const RESIZED = synth({ nodeGroups: [{ name: 'a', instanceType: new InstanceType('m6i.xlarge') }] });
const ALL = ['a-0', 'a-1', 'a-2'];
const ONE_DOWN = { reports: reports(status(0), status(1)) };

interface Given extends Partial<Pick<PreflightInput, 'parameters' | 'exports'>> {
  from?: Template;
  stack?: Partial<DeployedStack>;
  live?: Partial<LiveCluster>;
}

function judge(template: Template, { from = BASE, stack, live, ...rest }: Given = {}): Preflight {
  const deployed: DeployedStack = {
    stackId: `arn:aws:cloudformation:${ENV.region}:${ENV.account}:stack/Main/1`,
    status: 'UPDATE_COMPLETE',
    template: from,
    parameters: new Map(),
    physicalIds: new Map(Object.keys(from.Resources ?? {}).map((id) => [id, `id-of-${id}`])),
    imported: [],
    regionExports: new Map(),
    ...stack,
  };
  const cluster: LiveCluster = {
    spec: { ...spec(), settings: SETTINGS },
    record: record({ settings: SETTINGS }),
    reports: reports(status(0), status(1), status(2)),
    health: 'healthy',
    leader: 'a-1',
    snapshotAgeSeconds: present(60),
    ...live,
  };
  const clusters = new Map(['Etcd', 'Events'].map((name) => [name, cluster]));
  return preflight({
    stackName: 'Main',
    deployed,
    template,
    parameters: new Map(),
    live: clusters,
    exports: 'safe',
    ...rest,
  });
}

const found = ({ findings }: Preflight) => findings.map(({ level, id }) => `${level} ${id}`);
const steps = ({ clusters }: Preflight) =>
  clusters[0]!.steps.map(({ action, members, certain }) => `${certain ? '' : 'may '}${action} ${members.join(' ')}`);

test('a tag touches no member, so poor health and no snapshot only warn', () => {
  const tagged = synth((stack) => (Tags.of(stack).add('team', 'platform'), {}));
  expect(judge(tagged)).toMatchObject({ verdict: 'safe', findings: [], clusters: [{ steps: [], losses: [] }] });
  const ailing = judge(tagged, { live: { ...ONE_DOWN, snapshotAgeSeconds: { state: 'absent' } } });
  expect([ailing.verdict, ...found(ailing)]).toEqual(['safe', 'warning unhealthy', 'warning snapshot']);
});

test('volumes grow, machines go by name, members join, then each hop restarts all with the leader last', () => {
  const group = { name: 'a', members: 5, instanceType: new InstanceType('m6i.xlarge'), volumeSize: Size.gibibytes(30) };
  const extraReleases = [EtcdVersion.of('3.5.32', SUM)];
  const result = judge(synth({ version: EtcdVersion.of('3.6.14'), extraReleases, nodeGroups: [group] }));
  const exports = { verdict: 'safe' as const, stacks: [] };
  const template = { path: 'cdk.out/Main.template.json', ageSeconds: 2, matchesDeployed: false };
  expect(
    preflightText({ ...result, stack: 'Main', region: 'us-east-1', stackStatus: 'UPDATE_COMPLETE', template, exports }),
  ).toBe(
    `Main in us-east-1: UPDATE_COMPLETE
Template cdk.out/Main.template.json, written 2 s ago

Cluster Etcd: healthy, leader a-1, last snapshot 60 s ago
  etcd 3.5.30 -> 3.5.32 -> 3.6.14
  3.6.14 needs no v2 keys left.
  3.6.14 needs a fresh raft snapshot on every member.
  Point of no return: when the last member starts on 3.6.14. Until then, the old binary can be put back.
  1. grow the volume of a-0, a-1, a-2: 20 -> 30 GiB
  2. replace the machine of a-0, a-1, a-2: the instance type changes from m6i.large to m6i.xlarge
  3. add a-3, a-4: each joins as a learner, in any order
  4. restart a-0, a-2, a-3, a-4, a-1: the change to etcd 3.5.32
  5. restart a-0, a-2, a-3, a-4, a-1: a fresh raft snapshot for the next hop
  6. restart a-0, a-2, a-3, a-4, a-1: the upgrade to etcd 3.6.14

WARNING  Etcd: Make the volumes larger in a deploy of its own, by volumeSize or by quota. If the rest failed, the rollback could wait hours for EBS, and the volumes would stay large.

Safe to deploy.`,
  );
});

test('a new group takes over, and the old volumes and addresses are listed', () => {
  const result = judge(synth({ nodeGroups: [{ name: 'b' }] }));
  expect([result.verdict, ...steps(result)]).toEqual(['safe', 'add b-0 b-1 b-2', 'remove a-0 a-1 a-2']);
  expect(result.clusters[0]!.losses).toHaveLength(6);
  expect(result.clusters[0]!.losses.slice(0, 2)).toEqual([
    { member: 'a-0', kind: 'volume', id: 'vol-0', fate: 'deleted' },
    { member: 'a-0', kind: 'address', id: '10.0.0.10', fate: 'deleted' },
  ]);
});

test('a new imageRevision may replace machines, and needs health either way', () => {
  const template = synth({ nodeGroups: [{ name: 'a', imageRevision: '2' }] });
  expect([judge(template).verdict, ...steps(judge(template))]).toEqual(['safe', 'may replace-machine a-0 a-1 a-2']);
  expect(found(judge(template, { live: ONE_DOWN }))).toEqual(['refused unhealthy']);
});

test('a release with another agent replaces machines', () => {
  const result = judge(edited(BASE, /[0-9a-f]{64}\.js\b/g, `${'0'.repeat(64)}.js`));
  const reason = expect.stringContaining('agent');
  expect(result.clusters[0]!.steps).toEqual([{ action: 'replace-machine', members: ALL, certain: true, reason }]);
});

test('a replacement that the Check resource cannot see is unsafe on an unhealthy cluster', () => {
  const template = edited(BASE, /"HttpPutResponseHopLimit":1/g, '"HttpPutResponseHopLimit":2');
  expect(found(judge(template, { live: ONE_DOWN }))).toEqual(['unsafe unhealthy']);
});

test.each<[string, Props, RegExp]>([
  ['dnsName', { dnsName: 'other.example.internal' }, /cut off every client/],
  ['a downgrade', { version: EtcdVersion.of('3.4.24', SUM) }, /cannot be downgraded/],
  ['a smaller volume', { nodeGroups: [{ name: 'a', volumeSize: Size.gibibytes(10) }] }, /a-0 cannot shrink/],
  ['other subnets', { vpcSubnets: { subnetGroupName: 'Public' } }, /a-0 cannot move from id-of-VpcPrivate/],
  ['a quota below the data', { quota: Size.mebibytes(16) }, /would stop all writes/],
])('%s is refused in the words of the Check resource', (_name, props, message) => {
  const large = status(0, { etcd: { ...status(0).etcd!, databaseBytes: 2 ** 30 } });
  const result = judge(synth(props), { live: { reports: reports(large, status(1), status(2)) } });
  expect(result.verdict).toBe('refused');
  expect(result.findings[0]).toMatchObject({
    id: 'forbidden',
    cluster: 'Etcd',
    message: expect.stringMatching(message),
  });
});

test('a disturbing deploy needs health and a recent snapshot, unless it is the cure', () => {
  const aged = (seconds: number) => ({ snapshotAgeSeconds: present(seconds) });
  expect(found(judge(RESIZED, { live: aged(3900) }))).toEqual([]);
  const live = { ...ONE_DOWN, ...aged(3901) };
  expect(found(judge(RESIZED, { live }))).toEqual(['refused unhealthy', 'unsafe snapshot']);
  const cure = edited(RESIZED, /"allowUnhealthyChanges":false/g, '"allowUnhealthyChanges":true');
  expect(found(judge(cure, { live }))).toEqual(['warning unhealthy', 'warning snapshot']);
  const unlisted = { snapshotAgeSeconds: { state: 'unknown', reason: 'Access Denied' } } as const;
  expect(found(judge(RESIZED, { live: unlisted }))).toEqual(['unknown snapshot']);
});

test('after a rollback past the point of no return, only a deploy that runs the Check is refused', () => {
  const live = { record: record({ version: '3.6.14', settings: SETTINGS }) };
  expect([...found(judge(BASE, { live })), ...steps(judge(BASE, { live }))]).toEqual(['warning drift']);
  expect(found(judge(RESIZED, { live }))).toEqual(['refused forbidden']);
  const caughtUp = judge(synth({ version: EtcdVersion.of('3.6.14') }), { live });
  expect(caughtUp).toMatchObject({ findings: [], clusters: [{ upgrade: null, steps: [] }] });
});

test('each cluster of a stack is judged, and renaming one is refused', () => {
  const result = judge(synth({}, ['Renamed', 'Events']), { from: synth({}, ['Etcd', 'Events']) });
  expect(result.clusters.map(({ cluster, change, losses }) => [cluster, change, losses.length])).toEqual([
    ['Etcd', 'delete', 6],
    ['Events', 'update', 0],
    ['Renamed', 'create', 0],
  ]);
  expect(result.findings).toMatchObject([
    { level: 'refused', cluster: 'Etcd', message: expect.stringContaining('Renamed') },
  ]);
});

test('a volume under a new logical id is replaced, and one with a new key may be', () => {
  expect(found(judge(edited(BASE, /Member0Volume/g, 'Member0Disk')))).toEqual(['unsafe replacement']);
  const rekeyed = judge(edited(BASE, /"Size":20/, '"Size":20,"KmsKeyId":"key"'));
  expect(rekeyed).toMatchObject({
    verdict: 'unknown',
    clusters: [{ losses: [{ id: 'vol-0', fate: 'may-be-replaced' }] }],
  });
});

test('a stack with no environment, whose zones are tokens, compares equal to itself', () => {
  const from = templateOf({ version: EtcdVersion.of('3.5.30', SUM) }, {}).toJSON();
  expect(judge(from, { from })).toMatchObject({ findings: [], clusters: [{ steps: [], losses: [] }] });
});

describe('tokens', () => {
  const from = synth((stack) => ({
    dnsName: new CfnParameter(stack, 'Name').valueAsString,
    extraFlags: { 'log-level': new CfnParameter(stack, 'Level', { noEcho: true }).valueAsString },
  }));
  const settings = { ...SETTINGS, extraFlags: { 'log-level': 'warn' } };
  const given = {
    from,
    stack: { parameters: new Map(Object.entries({ Name: spec().dnsName, Level: '****' })) },
    live: { spec: { ...spec(), settings }, record: record({ settings }) },
  };

  test('keep their deployed values, hidden or not', () => {
    expect(judge(from, given)).toMatchObject({ findings: [], clusters: [{ steps: [] }] });
  });

  test('take the values that the deploy will give', () => {
    const parameters = new Map([['Name', 'other.example.internal']]);
    expect(found(judge(from, { ...given, parameters }))).toEqual(['refused forbidden']);
  });

  test('are unknown where only a deploy can tell', () => {
    const result = judge(
      synth({ dnsName: spec().dnsName, extraFlags: { 'log-level': '{{resolve:ssm:level}}' } }),
      given,
    );
    expect([...found(result), ...steps(result)]).toEqual(['unknown unknown-value', 'may restart a-0 a-2 a-1']);
  });
});

test('a cluster of one is warned of its downtime', () => {
  const nodeGroups = [{ name: 'a', members: 1 }];
  const live = { spec: spec([0]), record: record({ members: record().members.slice(0, 1) }), leader: 'a-0' };
  const result = judge(synth({ nodeGroups, quota: Size.gibibytes(4) }), { from: synth({ nodeGroups }), live });
  expect([...found(result), ...steps(result)]).toEqual(['warning downtime', 'restart a-0']);
});

test('a new cluster is refused a release that has known bugs', () => {
  const template = edited(BASE, /3\.5\.30/g, '3.6.3');
  expect(found(judge(template, { stack: { status: 'ROLLBACK_COMPLETE' } }))).toEqual(['refused forbidden']);
});

test('a stack that is not there, or whose first deploy rolled back, gets a new cluster', () => {
  const input = { stackName: 'Main', deployed: undefined, template: BASE, exports: 'safe' as const };
  const result = preflight({ ...input, parameters: new Map(), live: new Map() });
  expect(result).toMatchObject({ verdict: 'safe', clusters: [{ change: 'create', steps: [{ members: ALL }] }] });
  expect(judge(BASE, { stack: { status: 'ROLLBACK_COMPLETE' } })).toEqual(result);
});

test.each([
  ['UPDATE_IN_PROGRESS', 'refused'],
  ['UPDATE_COMPLETE_CLEANUP_IN_PROGRESS', 'refused'],
  ['UPDATE_ROLLBACK_FAILED', 'refused'],
  ['UPDATE_FAILED', 'unsafe'],
])('a stack that is %s is %s', (status, verdict) => {
  expect(judge(BASE, { stack: { status } })).toMatchObject({
    verdict,
    findings: [{ id: 'stack-status' }],
    clusters: [],
  });
});

test('exports at risk decide the verdict too', () => {
  expect(judge(BASE, { exports: 'unsafe' }).verdict).toBe('unsafe');
  expect(judge(BASE, { exports: 'unknown' }).verdict).toBe('unknown');
});

test('what cannot be read is never safe', () => {
  expect(() => judge(BASE, { from: {} })).toThrow('Cannot read the deployed template');
  expect(() => judge({ Resources: {} }, { from: { Resources: {} } })).toThrow('has no etcd cluster');
  expect(() => judge(edited(BASE, /"proposal"/, '"plan"'))).toThrow(
    'Cannot read proposal of a Custom::EtcdChangeCheck',
  );
});

test('a stage of a rotation restarts every member, and skipping one is refused unless an outage is asked for', () => {
  const next = CertificateAuthority.generated('next');
  expect(steps(judge(synth({ certificates: { alsoTrust: [next] } })))).toEqual(['restart a-0 a-2 a-1']);
  expect(found(judge(synth({ certificates: { authority: next } })))).toEqual(['refused forbidden']);
  expect(found(judge(synth({ certificates: { authority: next, skipStages: true } })))).toEqual(['warning downtime']);
});
