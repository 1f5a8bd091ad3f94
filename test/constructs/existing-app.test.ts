import { execFileSync } from 'node:child_process';
import { App, Aspects, CfnOutput, CfnParameter, Fn, Size, Stack } from 'aws-cdk-lib';
import { Match, Template } from 'aws-cdk-lib/assertions';
import { CfnLaunchTemplate, MachineImage, Port, SecurityGroup, UserData, Vpc } from 'aws-cdk-lib/aws-ec2';
import { AccountPrincipal, AccountRootPrincipal, PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Alias, Key } from 'aws-cdk-lib/aws-kms';
import { LogGroup } from 'aws-cdk-lib/aws-logs';
import { HostedZone, PrivateHostedZone } from 'aws-cdk-lib/aws-route53';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { Topic } from 'aws-cdk-lib/aws-sns';
import {
  CertificateAuthority,
  EtcdCluster,
  HeartbeatWaitCondition,
  EtcdVersion,
  InitialData,
  SnapshotEncryption,
  VpcEndpoints,
} from '../../lib';
import { RESOURCE_TYPES } from '../../lib/model/layout';
import { ENV, newCluster, templateOf } from '../support/synth';
import { TemplateAccount } from '../support/template-account';

const version = EtcdVersion.of('3.6.14');
const nodeGroups = [{ name: 'a', members: 1 }];
const ec2Role = (stack: Stack) => new Role(stack, 'Own', { assumedBy: new ServicePrincipal('ec2.amazonaws.com') });
const zoneIn = (stack: Stack) =>
  HostedZone.fromHostedZoneAttributes(stack, 'Zone', { hostedZoneId: 'Z1', zoneName: 'corp.example.' });

describe('an imported cluster', () => {
  const stack = new Stack();
  const etcd = EtcdCluster.fromExports(stack, 'Etcd', 'Main-Etcd');

  test('opens its port and grants its certificate, by the exports alone', () => {
    const vpc = Vpc.fromVpcAttributes(stack, 'Vpc', { vpcId: 'vpc-1', availabilityZones: ['a'] });
    etcd.connections.allowDefaultPortFrom(new SecurityGroup(stack, 'Clients', { vpc }));
    etcd.grants.connect(ec2Role(stack));
    new CfnOutput(stack, 'Url', { value: etcd.endpoint });

    const template = Template.fromStack(stack);
    const imported = (name: string) => ({ 'Fn::ImportValue': `Main-Etcd-${name}` });
    expect(stack.resolve(etcd.metricQuotaUsed().dimensions)).toEqual({ Cluster: imported('MetricDimension') });
    template.hasOutput('Url', { Value: imported('Endpoint') });
    template.hasResourceProperties('AWS::EC2::SecurityGroupIngress', {
      GroupId: imported('SecurityGroupId'),
      FromPort: 2379,
    });
    template.hasResourceProperties('AWS::IAM::Policy', {
      PolicyDocument: { Statement: [{ Resource: imported('ClientSecretArn') }] },
    });
  });

  test('grants an operator what the cluster itself would', () => {
    const { stack: home, cluster } = newCluster({ nodeGroups, snapshots: { prefix: 'etcd/main' } });
    cluster.grants.operate(ec2Role(home));
    const outputs = Object.values<any>(Template.fromStack(home).toJSON().Outputs);
    const exported = (name: string) => outputs.find(({ Export }) => Export?.Name === name).Value;
    const away = new Stack(new App(), 'Away', { env: ENV });
    EtcdCluster.fromExports(away, 'Etcd', 'Main-Etcd').grants.operate(ec2Role(away));
    const account = new TemplateAccount(home);
    const policyIn = (where: Stack) => {
      const policies = Template.fromStack(where).findResources('AWS::IAM::Policy');
      const [, { Properties }] = Object.entries(policies).find(([id]) => id.startsWith('Own'))!;
      const withExports = (_: string, value: any) =>
        value?.['Fn::ImportValue'] ? exported(value['Fn::ImportValue']) : value;
      return account.evaluate(JSON.parse(JSON.stringify(Properties.PolicyDocument, withExports)));
    };

    expect(policyIn(away)).toEqual(policyIn(home));
  });

  test('says what it cannot do', () => {
    const clientSecretArn = 'arn:aws:secretsmanager:us-east-1:123456789012:secret:client-AbCdEf';
    const attributes = { endpoint: 'https://etcd:2379', securityGroupId: 'sg-1', clientSecretArn };
    const bare = EtcdCluster.fromClusterAttributes(new Stack(), 'Etcd', attributes);
    expect(() => bare.grants.operate(ec2Role(bare.stack))).toThrow('stackId is undefined. Import the cluster with it');
    expect(EtcdCluster.isEtcdCluster(etcd)).toBe(false);
  });

  test('takes attributes as they are pasted', () => {
    const clientSecretArn = 'arn:aws:secretsmanager:us-east-1:123456789012:secret:client-AbCdEf\n';
    const attributes = { securityGroupId: 'sg-1', clientSecretArn, metricDimension: 'Main/Etcd' };
    const from = (endpoint: string) =>
      EtcdCluster.fromClusterAttributes(new Stack(), 'Etcd', { ...attributes, endpoint });

    expect(from(' https://etcd.corp.example:2379/').endpoint).toBe('https://etcd.corp.example:2379');
    expect(from('https://etcd.corp.example:2379').metric('QuotaUsed').dimensions).toEqual({ Cluster: 'Main/Etcd' });
    const bare = { ...attributes, endpoint: 'https://etcd.corp.example:2379', metricDimension: undefined };
    expect(() => EtcdCluster.fromClusterAttributes(new Stack(), 'Etcd', bare).metric('QuotaUsed')).toThrow(
      'metricDimension',
    );
    expect(() => from('etcd.corp.example')).toThrow('https://<name>:2379');
  });

  test("has its metrics where its secret is, and not where the client's stack is", () => {
    const stack = new Stack(undefined, 'Client', { env: { account: '111111111111', region: 'us-east-1' } });
    const abroad = EtcdCluster.fromClusterAttributes(stack, 'Etcd', {
      endpoint: 'https://etcd.corp.example:2379',
      securityGroupId: 'sg-1',
      clientSecretArn: 'arn:aws:secretsmanager:eu-west-1:222222222222:secret:client-AbCdEf',
      metricDimension: 'Main/Etcd\n',
    });

    expect(abroad.metricHasQuorum()).toMatchObject({
      account: '222222222222',
      region: 'eu-west-1',
      dimensions: { Cluster: 'Main/Etcd' },
    });
  });
});

describe("a user's own", () => {
  const userData = UserData.forLinux();
  const { stack, cluster } = newCluster((stack) => ({
    role: ec2Role(stack),
    securityGroup: SecurityGroup.fromSecurityGroupId(stack, 'Group', 'sg-1'),
    hostedZone: zoneIn(stack),
    nodeGroups: [{ ...nodeGroups[0]!, userData }],
  }));
  userData.addCommands('echo "mine$UNSET"\r\nexit 0');
  const template = Template.fromStack(stack);
  const launchData = Object.values<any>(template.findResources('AWS::EC2::LaunchTemplate'))[0].Properties
    .LaunchTemplateData;

  test('role is what machines run as, and has its grants before they start', () => {
    template.hasResourceProperties('AWS::IAM::InstanceProfile', { Roles: [{ Ref: Match.stringLikeRegexp('^Own') }] });
    template.hasResource('Custom::EtcdSpec', {
      DependsOn: Match.arrayWith([Match.stringLikeRegexp('^OwnDefaultPolicy')]),
    });
    expect(EtcdCluster.isEtcdCluster(cluster)).toBe(true);
  });

  test("security group gets the members' rules, and no egress rule that would end its allowing all", () => {
    expect(launchData.SecurityGroupIds).toEqual(['sg-1']);
    const rules = template.findResources('AWS::EC2::SecurityGroupIngress', { Properties: { GroupId: 'sg-1' } });
    expect(Object.values<any>(rules).map(({ Properties }) => Properties.FromPort)).toEqual([2380, 2378]);
    template.hasResource('Custom::EtcdSpec', { DependsOn: Match.arrayWith(Object.keys(rules).sort()) });
    template.resourceCountIs('AWS::EC2::SecurityGroupEgress', 0);
  });

  test('hosted zone gets the record, and must contain the name', () => {
    expect(cluster.dnsName).toMatch(/^main-etcd-\w+\.corp\.example$/);
    template.hasResourceProperties('AWS::Route53::RecordSet', { HostedZoneId: 'Z1', Name: `${cluster.dnsName}.` });
    template.resourceCountIs('AWS::Route53::HostedZone', 0);
    expect(() => newCluster((stack) => ({ hostedZone: zoneIn(stack), dnsName: 'etcd.notcorp.example' }))).toThrow(
      "such as 'etcd.corp.example'",
    );
  });

  test('commands run first, and cannot end the script', () => {
    const script = launchData.UserData['Fn::Base64']['Fn::Join'][1].filter((part: unknown) => typeof part === 'string');
    const start = script.join('').split('cdk_etcd_try()')[0];
    expect(execFileSync('bash', ['-c', `${start}echo ours`], { encoding: 'utf8' })).toBe('mine\nours\n');
  });

  test.each([
    ['#cloud-config\npackages: []', 'no shell script'],
    ['x'.repeat(13_000), 'at most 12288'],
  ])('user data that cannot work is refused', (text, reason) => {
    expect(() => templateOf({ nodeGroups: [{ ...nodeGroups[0]!, userData: UserData.custom(text) }] })).toThrow(reason);
  });
});

test("a user's own volume key encrypts the volumes, and members may attach them", () => {
  const template = templateOf((stack) => ({
    nodeGroups: [{ ...nodeGroups[0]!, volumeEncryptionKey: new Key(stack, 'Mine') }],
  }));

  const keyArn = { 'Fn::GetAtt': [Match.stringLikeRegexp('^Mine'), 'Arn'] };
  template.hasResourceProperties('AWS::EC2::Volume', { KmsKeyId: keyArn });
  template.hasResourceProperties('AWS::IAM::Policy', {
    Roles: [{ Ref: Match.stringLikeRegexp('^EtcdMemberRole') }],
    PolicyDocument: { Statement: Match.arrayWith([Match.objectLike({ Action: 'kms:CreateGrant', Resource: keyArn })]) },
  });
  const byAlias = (stack: Stack) => ({
    nodeGroups: [{ name: 'a', volumeEncryptionKey: Alias.fromAliasName(stack, 'K', 'alias/k') }],
  });
  expect(() => newCluster(byAlias)).toThrow("volumeEncryptionKey is 'an alias'");
});

test.each([ec2Role, undefined])('all that a user brings may be in a stack that the cluster depends on (%#)', (role) => {
  const app = new App();
  const [shared, main] = [new Stack(app, 'Shared', { env: ENV }), new Stack(app, 'Main', { env: ENV })];
  const [vpc, key] = [new Vpc(shared, 'Vpc'), new Key(shared, 'Key')];
  const secret = new Secret(shared, 'Secret', { encryptionKey: key });
  const cluster = new EtcdCluster(main, 'Etcd', {
    vpc,
    version,
    role: role?.(shared),
    securityGroup: new SecurityGroup(shared, 'Group', { vpc, allowAllOutbound: false }),
    hostedZone: new PrivateHostedZone(shared, 'Zone', { vpc, zoneName: 'corp.example' }),
    vpcEndpoints: VpcEndpoints.add(),
    nodeGroups: [{ ...nodeGroups[0]!, volumeEncryptionKey: key }],
    certificates: { authority: CertificateAuthority.fromSecret('corp', secret) },
    initialData: InitialData.fromCluster({ endpoints: ['https://10.0.0.5:2379'], credentials: secret }),
    monitoring: { logGroup: new LogGroup(shared, 'Logs'), alarmTopic: new Topic(shared, 'Topic') },
    snapshots: {
      bucket: new Bucket(shared, 'Bucket', { encryptionKey: key }),
      encryption: [SnapshotEncryption.kms(key), SnapshotEncryption.secret(secret)],
    },
  });
  cluster.addToRolePolicy(new PolicyStatement({ actions: ['sqs:SendMessage'], resources: ['*'] }));

  const template = Template.fromStack(main);

  expect(shared.dependencies).toEqual([]);
  const [policyId] = Object.keys(
    template.findResources('AWS::IAM::Policy', {
      Properties: { PolicyDocument: { Statement: Match.arrayWith([Match.objectLike({ Action: 'sqs:SendMessage' })]) } },
    }),
  );
  template.hasResource('Custom::EtcdSpec', { DependsOn: Match.arrayWith([policyId]) });
});

test("a stack's parameters reach the template wherever synthesis need not know them", () => {
  const names: string[] = [];
  const template = templateOf((stack) => {
    const parameter = (name: string, type = 'String') => (names.push(name), new CfnParameter(stack, name, { type }));
    const text = (name: string) => parameter(name).valueAsString;
    const number = (name: string) => parameter(name, 'Number').valueAsNumber;
    return {
      version: EtcdVersion.of('3.6.14', { mirror: text('Mirror') }),
      dnsName: text('DnsName'),
      exportPrefix: text('ExportPrefix'),
      extraFlags: { 'max-txn-ops': text('Flag') },
      nodeGroups: [
        {
          ...nodeGroups[0]!,
          volumeSize: Size.gibibytes(number('VolumeSize')),
          machineImage: MachineImage.genericLinux({ [ENV.region]: text('Image') }),
        },
      ],
      initialData: InitialData.fromSnapshot(`s3://${text('OldBucket')}/etcd`, { revision: number('Revision') }),
      monitoring: { thresholds: { quotaPercent: number('QuotaPercent'), diskPercent: number('DiskPercent') } },
      snapshots: {
        prefix: text('Prefix'),
        encryption: [SnapshotEncryption.age({ recipients: [text('Recipient')] })],
      },
    };
  });

  const { Resources, Outputs } = template.toJSON();
  const text = JSON.stringify([Resources, Outputs]);
  expect(names.filter((name) => !text.includes(`{"Ref":"${name}"}`))).toEqual([]);
  expect(text).not.toMatch(/Token\[|-1\.888\d+e/);
});

test('an Aspect that edits the launch data counts as a change of machine', () => {
  const machineOf = (stack: Stack) =>
    Object.values<any>(Template.fromStack(stack).findResources(RESOURCE_TYPES.check))[0].Properties.proposal.members[0]
      .machine;
  const { stack } = newCluster({ nodeGroups });
  Aspects.of(stack).add({
    visit(node) {
      if (node instanceof CfnLaunchTemplate) node.addPropertyOverride('LaunchTemplateData.Monitoring.Enabled', true);
    },
  });

  expect(machineOf(stack)).not.toEqual(machineOf(newCluster({ nodeGroups }).stack));
});

describe('a client in another stack', () => {
  const { stack, cluster } = newCluster((stack) => {
    const vpc = new Vpc(stack, 'Own');
    return { vpc, nodeGroups, securityGroup: new SecurityGroup(stack, 'Open', { vpc }) };
  });
  const elsewhere = (id: string, account: string) => new Stack(stack.node.root, id, { env: { ...ENV, account } });

  test('connects from its own side with no cycle, and no warning', () => {
    const clients = elsewhere('Clients', ENV.account);
    const group = new SecurityGroup(clients, 'Group', { vpc: stack.node.findChild('Own') as Vpc });

    group.connections.allowToDefaultPort(cluster);
    group.connections.allowTo(cluster, Port.tcp(2381));
    cluster.grants.connect(ec2Role(clients));

    Template.fromStack(clients).resourceCountIs('AWS::EC2::SecurityGroupIngress', 2);
    expect((stack.node.root as App).synth().getStackByName('Main').messages).toEqual([]);
  });

  test('is told if it is in another account, where a grant would do nothing', () => {
    const wait = new HeartbeatWaitCondition(elsewhere('Job', stack.account), 'Wait');
    for (const grantee of [new AccountPrincipal('222222222222'), ec2Role(elsewhere('Abroad', '222222222222'))]) {
      expect(() => cluster.grants.connect(grantee)).toThrow('grant a role here that it may assume');
      expect(() => cluster.grants.operate(grantee)).toThrow('grant a role here that it may assume');
      expect(() => wait.grants.work(grantee)).toThrow('grant a role here that it may assume');
    }
  });

  test("is told so even if the snapshot bucket's key has taken it into its policy", () => {
    const withKey = newCluster((home) => ({
      snapshots: { bucket: new Bucket(home, 'Mine', { encryptionKey: new Key(home, 'Key') }) },
    }));

    expect(() => withKey.cluster.grants.operate(new AccountRootPrincipal())).toThrow('needs a role, a user or a group');
  });
});

test('subnets that are one token are refused by name', () => {
  const imported = (stack: Stack) => {
    const privateSubnetIds = new CfnParameter(stack, 'Subnets', { type: 'List<AWS::EC2::Subnet::Id>' }).valueAsList;
    return {
      vpc: Vpc.fromVpcAttributes(stack, 'Own', { vpcId: 'vpc-1', availabilityZones: Fn.getAzs(), privateSubnetIds }),
    };
  };

  expect(() => newCluster(imported)).toThrow('Import each subnet by itself');
});
