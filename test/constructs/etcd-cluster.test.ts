import { Tags } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { InstanceType, MachineImage, Peer } from 'aws-cdk-lib/aws-ec2';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { EtcdCluster, EtcdVersion, SnapshotEncryption } from '../../lib';
import { newCluster, templateOf, withoutBucketKeys } from '../support/synth';

const template = templateOf();
const resources = (type: string, of = template) => Object.values<any>(of.findResources(type));
const ids = (type: string, of = template) => Object.keys(of.findResources(type));
const launchTemplates = (of: Template) => of.findResources('AWS::EC2::LaunchTemplate');
const request = (of: Template) => resources('Custom::EtcdSpec', of)[0].Properties.request;

/** Every action that a role is allowed, with the text of the resources that it is allowed on. */
function allowed(role: string, of = template): Record<string, string> {
  const policy = Object.entries<any>(withoutBucketKeys(of).findResources('AWS::IAM::Policy')).find(([id]) =>
    id.startsWith(role),
  )![1];
  const result: Record<string, string> = {};
  for (const { Action, Resource } of policy.Properties.PolicyDocument.Statement) {
    for (const action of [Action].flat()) result[action] = (result[action] ?? '') + JSON.stringify(Resource);
  }
  return result;
}

describe('by default', () => {
  test('three members sit in three zones, on encrypted gp3 volumes that are never deleted without a copy', () => {
    expect(resources('AWS::EC2::Volume')).toMatchObject(
      ['dummy1a', 'dummy1b', 'dummy1c'].map((AvailabilityZone) => ({
        Properties: { AvailabilityZone, Encrypted: true, VolumeType: 'gp3', Size: 20 },
        DeletionPolicy: 'Snapshot',
        UpdateReplacePolicy: 'Snapshot',
      })),
    );
    template.resourceCountIs('AWS::EC2::NetworkInterface', 3);
  });

  test('machines need IMDSv2, have no SSH key, and have Session Manager', () => {
    template.allResourcesProperties('AWS::EC2::LaunchTemplate', {
      LaunchTemplateData: { MetadataOptions: { HttpTokens: 'required' }, KeyName: Match.absent() },
    });
    expect(allowed('EtcdMemberRole')).toHaveProperty(['ssmmessages:OpenDataChannel']);
  });

  test('nothing but the members themselves can reach the members', () => {
    template.allResourcesProperties('AWS::EC2::SecurityGroup', { SecurityGroupIngress: Match.absent() });
    const rules = resources('AWS::EC2::SecurityGroupIngress').map(({ Properties }) => Properties);
    expect(rules.map((rule) => rule.FromPort).sort()).toEqual([2378, 2380]);
    for (const rule of rules) expect(rule.SourceSecurityGroupId).toEqual(rule.GroupId);
  });

  test('groups are chained, wait for no signal at creation, and wait for one when they roll', () => {
    const groups = ids('AWS::AutoScaling::AutoScalingGroup');
    resources('AWS::AutoScaling::AutoScalingGroup').forEach((group, index) => {
      expect(group.DependsOn).toEqual(expect.arrayContaining([...ids('Custom::EtcdSpec'), ...groups.slice(0, index)]));
      expect(group.CreationPolicy).toBeUndefined();
      expect(group.UpdatePolicy).toEqual({
        AutoScalingRollingUpdate: expect.objectContaining({
          WaitOnResourceSignals: true,
          MinInstancesInService: 0,
          PauseTime: 'PT15M',
        }),
      });
    });
  });

  test("none of a member's resources is touched before the change is checked", () => {
    for (const type of ['AWS::EC2::Volume', 'AWS::EC2::NetworkInterface', 'AWS::EC2::LaunchTemplate']) {
      expect(resources(type)).toMatchObject(
        Array(3).fill({ DependsOn: [...ids('Custom::EtcdRenameGuard'), ...ids('Custom::EtcdChangeCheck')] }),
      );
    }
  });

  test('the snapshots, their key and the CAs outlive the stack', () => {
    const policies = (type: string) => resources(type).map((resource) => resource.DeletionPolicy);
    expect(policies('AWS::S3::Bucket')).toEqual(['Delete', 'Retain']);
    expect(policies('AWS::KMS::Key')).toEqual(['Retain']);
    expect(policies('AWS::SecretsManager::Secret')).toEqual(['RetainExceptOnCreate', 'RetainExceptOnCreate', 'Delete']);
  });

  test('no lifecycle rule expires a current object', () => {
    for (const { Properties } of resources('AWS::S3::Bucket')) {
      for (const rule of Properties.LifecycleConfiguration.Rules)
        expect(Object.keys(rule).join()).not.toMatch(/(^|,)Expiration/);
    }
  });
});

describe('permissions', () => {
  test('a member cannot write the spec or delete anything', () => {
    const member = allowed('EtcdMemberRole');
    expect(Object.keys(member).filter((action) => /Delete|Detach|\*/.test(action))).toEqual([]);
    expect([...new Set(member['s3:PutObject']!.match(/"\/[^"]*"/g))].sort()).toEqual(
      [
        'drill.json',
        'record.json',
        'snapshots/*',
        'status/*.json',
        'uploads/*.reply.zst.age',
        'waits/gate/work/*',
        'waits/machines/work/*',
      ].map((key) => `"/${key}"`),
    );
  });

  test('only what IAM cannot narrow is allowed on every resource', () => {
    const everywhere = Object.entries(allowed('EtcdMemberRole')).filter(([, resource]) => resource === '"*"');
    for (const [action] of everywhere)
      expect(action).toMatch(/^(ec2:Describe|ssmmessages:|ssm:UpdateInstanceInformation)/);
    expect(Object.values(allowed('EtcdHandlerRole'))).not.toContain('"*"');
  });

  test('an operator may write requests, uploads and pins, and reads no secret', () => {
    const { stack, cluster } = newCluster();
    cluster.grants.operate(new Role(stack, 'Operator', { assumedBy: new AccountRootPrincipal() }));

    const operator = allowed('Operator', Template.fromStack(stack));
    expect(operator['s3:PutObject']!.match(/"\/[^"]*"/g)!.sort()).toEqual([
      '"/request.json"',
      '"/snapshots/*.pin"',
      '"/uploads/*"',
    ]);
    expect(Object.keys(operator).filter((action) => !/^(s3|cloudformation):/.test(action))).toEqual([]);
  });

  test('a client gets the client certificate and its port, and no CA', () => {
    const { stack, cluster } = newCluster();
    cluster.grants.connect(new Role(stack, 'Client', { assumedBy: new AccountRootPrincipal() }));
    cluster.connections.allowDefaultPortFrom(Peer.ipv4('10.1.0.0/16'));

    const withClient = Template.fromStack(stack);
    const secret = JSON.stringify(stack.resolve(cluster.clientSecret.secretArn));
    expect(secret).not.toContain('Authority');
    expect(allowed('Client', withClient)).toEqual({
      'secretsmanager:GetSecretValue': secret,
      'secretsmanager:DescribeSecret': secret,
    });
    withClient.hasResourceProperties('AWS::EC2::SecurityGroup', {
      SecurityGroupIngress: [Match.objectLike({ CidrIp: '10.1.0.0/16', FromPort: 2379, ToPort: 2379 })],
    });
  });

  test('with age alone, only EBS uses KMS', () => {
    const recipients = ['age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p'];
    const withAge = templateOf({ snapshots: { encryption: [SnapshotEncryption.age({ recipients })] } });
    expect(JSON.stringify(withoutBucketKeys(withAge).toJSON())).not.toMatch(
      /AWS::KMS|"kms:(?!CreateGrant|GrantIsFor|ViaService)/,
    );
  });
});

describe('machines', () => {
  test('are not replaced by a tag, a version, a DNS name or a new member', () => {
    const { stack } = newCluster({
      version: EtcdVersion.of('3.7.1'),
      dnsName: 'etcd.example.internal',
      nodeGroups: [{ name: 'a', members: 5 }],
    });
    Tags.of(stack).add('team', 'storage');
    const changed = launchTemplates(Template.fromStack(stack));
    for (const [id, before] of Object.entries(launchTemplates(template)))
      expect(changed[id]!.Properties).toEqual(before.Properties);
  });

  test('do not depend on the order in which groups are listed', () => {
    const groups = [
      { name: 'a', members: 2 },
      { name: 'b', members: 1 },
    ];
    expect(templateOf({ nodeGroups: groups }).toJSON()).toEqual(
      templateOf({ nodeGroups: [...groups].reverse() }).toJSON(),
    );
  });

  test('on Graviton get the arm64 image and release', () => {
    const graviton = templateOf({ nodeGroups: [{ name: 'a', instanceType: new InstanceType('m7g.large') }] });
    graviton.hasResourceProperties('Custom::EtcdPinnedImage', {
      parameterName: Match.stringLikeRegexp('al2023.*arm64$'),
    });
    expect(request(graviton).releases).toEqual([
      {
        version: '3.6.14',
        architecture: 'arm64',
        sha256: 'fa1b80565ee6fc2df1ae6f57a508b221f3ecc7d591c317c581cd8281b0842b3e',
        url: 'https://github.com/etcd-io/etcd/releases/download/v3.6.14/etcd-v3.6.14-linux-arm64.tar.gz',
      },
    ]);
  });

  test.each([
    ["the CDK's latest", () => MachineImage.latestAmazonLinux2023(), /al2023.*x86_64$/],
    ['an SSM parameter', () => MachineImage.fromSsmParameter('/images/etcd'), /^\/images\/etcd$/],
    ['one resolved at launch', () => MachineImage.resolveSsmParameterAtLaunch('/images/etcd'), /^\/images\/etcd$/],
  ])("pin a user's image that is %s", (_, image, parameter) => {
    const pinned = templateOf({ nodeGroups: [{ name: 'a', machineImage: image() }] });
    expect(resources('Custom::EtcdPinnedImage', pinned)[0].Properties.parameterName).toMatch(parameter);
    expect(Object.keys(pinned.findParameters('*'))).toEqual(['BootstrapVersion']);
    pinned.allResourcesProperties('AWS::EC2::LaunchTemplate', {
      LaunchTemplateData: { ImageId: { Ref: ids('Custom::EtcdPinnedImage', pinned)[0] } },
    });
  });

  test('read the image again, and are waited for again, when imageRevision changes', () => {
    const refreshed = templateOf({ nodeGroups: [{ name: 'a', imageRevision: '2027-01' }] });
    for (const type of ['Custom::EtcdPinnedImage', 'AWS::CloudFormation::WaitCondition']) {
      expect(ids(type, refreshed).filter((id) => ids(type).includes(id))).toEqual([]);
    }
  });

  test('have user data well inside the limit of 16 KB', () => {
    const [{ Properties }] = resources('AWS::EC2::LaunchTemplate');
    expect(JSON.stringify(Properties.LaunchTemplateData.UserData).length).toBeLessThan(8_000);
  });
});

test('a stack with no environment synthesizes, and is told that two zones are too few', () => {
  const warning = Match.stringLikeRegexp('2 of 3 members share a zone');
  Annotations.fromStack(newCluster({}, {}).stack).hasWarning('/Main/Etcd', warning);
  Annotations.fromStack(newCluster().stack).hasNoWarning('*', Match.anyValue());
});

test('two clusters share a stack without sharing a name', () => {
  const { stack, cluster } = newCluster();
  const vpc = stack.node.findChild('Vpc') as any;
  const events = new EtcdCluster(stack, 'Events', { vpc, version: EtcdVersion.of('3.6.14') });
  expect(events.dnsName).not.toBe(cluster.dnsName);
  Template.fromStack(stack).hasOutput('EventsEndpoint', { Export: { Name: 'Main-Events-Endpoint' } });
});
