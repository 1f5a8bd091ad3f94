import { Lazy } from 'aws-cdk-lib';
import { Match } from 'aws-cdk-lib/assertions';
import { InitialData } from '../../lib';
import { templateOf } from '../support/synth';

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

  const policies = JSON.stringify(template.findResources('AWS::IAM::Policy'));
  expect(policies.match(/(?<=:::old-bucket)[^"]*/g)!.sort()).toEqual([
    '',
    '/etcd/0001-x.db.zst.age',
    '/etcd/0001-x.db.zst.age/*',
    '/etcd/0001-x.json',
  ]);
  const initialData = { location: 's3://old-bucket/etcd/0001-x.db.zst.age', keys: [Match.objectLike({ type: 'kms' })] };
  template.hasResourceProperties('Custom::EtcdSpec', { request: Match.objectLike({ initialData }) });
});
