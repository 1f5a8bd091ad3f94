import { Lazy } from 'aws-cdk-lib';
import { Match } from 'aws-cdk-lib/assertions';
import { InitialData } from '../../lib';
import { templateOf, withoutBucketKeys } from '../support/synth';

test.each([
  ['bucket/snapshots', /Give an address in S3/],
  ['./etcd.db', /Give an address in S3/],
  ['s3://', /Give an address in S3/],
  ['s3://*/snapshots', /Give an address in S3/],
  [Lazy.string({ produce: () => 's3://bucket' }), /is a token/],
  ['s3://bucket/snapshots/*', /no '\*'/],
  ['s3://bucket/${aws:username}', /no '\*'/],
])('%s is refused', (location, message) => {
  expect(() => InitialData.fromSnapshot(location)).toThrow(message);
});

test("members may read that snapshot and its manifest, and open it with the cluster's own keys", () => {
  const template = templateOf({
    initialData: InitialData.fromSnapshot(' S3://old-bucket/etcd/0001-x.db.zst.age/\r\n'),
  });

  const policies = JSON.stringify(withoutBucketKeys(template).findResources('AWS::IAM::Policy'));
  expect(policies.match(/(?<=:::old-bucket)[^"]*/g)!.sort()).toEqual([
    '',
    '/etcd/0001-x.db.zst.age',
    '/etcd/0001-x.db.zst.age/*',
    '/etcd/0001-x.json',
  ]);
  const initialData = { location: 's3://old-bucket/etcd/0001-x.db.zst.age', keys: [Match.objectLike({ type: 'kms' })] };
  template.hasResourceProperties('Custom::EtcdSpec', { request: Match.objectLike({ initialData }) });
});

test('with a moment, they may read the change log beside it too', () => {
  const initialData = InitialData.fromSnapshot('s3://old-bucket/etcd/0001-x.db.zst', { at: '2026-03-01 15:05 +01:00' });
  const template = templateOf({ initialData });

  expect(JSON.stringify(template.findResources('AWS::IAM::Policy'))).toContain(':::old-bucket/etcd/log/*');
  const request = Match.objectLike({ initialData: Match.objectLike({ moment: { at: '2026-03-01T14:05:00.000Z' } }) });
  template.hasResourceProperties('Custom::EtcdSpec', { request });
});

test.each([
  [{ at: '2026-03-01 15:05' }, /at is '2026-03-01 15:05'.*Add a zone/],
  [{ at: 'latest', revision: 5 }, /Leave out one/],
  [{ revision: 1.5 }, /whole number/],
])('the moment %j is refused', (options, message) => {
  expect(() => InitialData.fromSnapshot('s3://bucket', options)).toThrow(message);
});

test("members may go out to a source's ports, though its hosts are known only at deploy time", () => {
  const host = Lazy.string({ produce: () => 'old.internal' });
  const template = templateOf({ initialData: InitialData.fromCluster({ endpoints: [`https://${host}:4001/`, host] }) });

  const groups = JSON.stringify([
    template.findResources('AWS::EC2::SecurityGroup'),
    template.findResources('AWS::EC2::SecurityGroupEgress'),
  ]);
  const ports = groups.match(/(?<="The etcd that is being copied","FromPort":)\d+/g);
  expect(new Set(ports)).toEqual(new Set(['4001', '2379']));
});

test.each([
  [[], /at least one endpoint/],
  [['ftp://old'], /is not an endpoint/],
  [['https://root:hunter2@old'], /^(?!.*hunter2).*Leave the login out/],
])('the endpoints %j are refused', (endpoints, message) => {
  expect(() => InitialData.fromCluster({ endpoints })).toThrow(message);
});
