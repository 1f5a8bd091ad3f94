import { TestAccount } from '../support/test-account';

afterEach(TestAccount.stopAll);

const endpoint = (properties: object) => ({
  Type: 'AWS::EC2::VPCEndpoint',
  Properties: { VpcId: 'vpc-1', ServiceName: 'com.amazonaws.us-east-1.s3', ...properties },
});

test.each([
  ['a private name', { PrivateDnsEnabled: true }, { PrivateDnsEnabled: true }, 'ROLLBACK_COMPLETE'],
  ['a route table', { RouteTableIds: ['rtb-1', 'rtb-2'] }, { RouteTableIds: ['rtb-2'] }, 'ROLLBACK_COMPLETE'],
  ['neither', { PrivateDnsEnabled: true }, { RouteTableIds: ['rtb-1'] }, 'CREATE_COMPLETE'],
])('two endpoints for one service that share %s', async (_, one, other, status) => {
  const account = await TestAccount.start();
  expect(await account.deploy({ One: endpoint(one), Other: endpoint(other) })).toBe(status);
});
