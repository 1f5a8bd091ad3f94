import { Duration, Lazy, Stack } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { CertificateAuthority, type CertificateOptions } from '../../lib';
import { ENV, newCluster } from '../support/synth';

// The CDK's own template checks take most of a synthesis, and the cluster's tests run them.
process.env.CDK_VALIDATION = 'false';

const generated = (name?: string) => CertificateAuthority.generated(name);

describe('with CAs of your own, one of them under a key in another stack', () => {
  const { stack } = newCluster((main) => {
    const pki = new Stack(main.node.root as Stack, 'Pki', { env: ENV });
    const secret = new Secret(pki, 'Corp', { encryptionKey: new Key(pki, 'CorpKey') });
    const named = CertificateAuthority.fromSecret('named', Secret.fromSecretNameV2(main, 'Named', 'etcd/ca'));
    return {
      certificates: {
        authority: CertificateAuthority.fromSecret('corp', secret),
        alsoTrust: [named, generated()],
        skipStages: true,
      },
    };
  });
  const template = Template.fromStack(stack);
  const policies = Object.entries<any>(template.findResources('AWS::IAM::Policy'));
  const rolesWith = (pattern: RegExp) =>
    policies
      .filter(([, policy]) => pattern.test(JSON.stringify(policy)))
      .map(([id]) => id.replace(/Role.*/, ''))
      .sort();

  test('only the handler reads the originals, and the key serves Secrets Manager alone', () => {
    expect(rolesWith(/Pki:ExportsOutputRefCorp/)).toEqual(['EtcdHandler']);
    expect(rolesWith(/etcd\/ca-\?{6}/)).toEqual(['EtcdHandler']);
    expect(rolesWith(/"kms:ViaService":"secretsmanager[^}]*\}\},"Effect":"Allow","Resource":\{[^}]*CorpKey/)).toEqual([
      'EtcdCertificatesRenewal',
      'EtcdHandler',
      'EtcdMember',
    ]);
  });

  test('a secret that was imported by name is read by name', () => {
    template.hasResourceProperties('Custom::EtcdCertificates', { name: 'named', source: 'etcd/ca' });
  });

  test('the copy has the same key, and goes when the CA does', () => {
    template.hasResource('AWS::SecretsManager::Secret', {
      Properties: { Description: Match.stringLikeRegexp("'corp' of servers"), KmsKeyId: Match.anyValue() },
      DeletionPolicy: 'Delete',
    });
  });

  test('the check comes after every CA is read, and knows the stage', () => {
    template.hasResource('Custom::EtcdChangeCheck', {
      Properties: {
        skipStages: true,
        proposal: { settings: { trust: { signer: 'corp', trusted: ['corp', 'default', 'named'] } } },
      },
    });
    const issuers = Object.keys(template.findResources('Custom::EtcdCertificates'));
    expect(issuers).toHaveLength(3);
    expect(Object.values(template.findResources('Custom::EtcdChangeCheck'))).toMatchObject([
      { DependsOn: expect.arrayContaining(issuers) },
    ]);
    Annotations.fromStack(stack).hasWarning('/Main/Etcd', Match.stringLikeRegexp('skipStages.*outage'));
  });
});

test.each<[CertificateOptions, RegExp]>([
  [{ alsoTrust: [generated()] }, /^Main\/Etcd: the name of two CAs in certificates is 'default'/],
  [{ alsoTrust: [...'abcd'].map(generated) }, /alsoTrust is 4\. Give at most 3/],
  [{ memberLifetime: Duration.hours(1) }, /certificates.memberLifetime is '1 hour'\. Give from 3 days/],
  [{ clientLifetime: Duration.days(4000) }, /certificates.clientLifetime is '4000 days'/],
])('bad options are refused (%#)', (certificates, reason) => {
  expect(() => newCluster({ certificates })).toThrow(reason);
});

test.each(['', '../a', 'Corp', Lazy.string({ produce: () => 'later' })])("a CA cannot be named '%s'", (name) => {
  expect(() => generated(name)).toThrow(/name is .* Give up to 32 lower-case/);
});
