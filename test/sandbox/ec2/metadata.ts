import { ACCOUNT, randomHex, zoneId } from '../account';
import type { Cloud } from '../cloud';
import { Unmodelled } from '../errors';
import { listen, type Listener } from '../support/http';
import type { Instance } from './compute';

const LONGEST_TOKEN_SECONDS = 21_600;
const CREDENTIALS = 'meta-data/iam/security-credentials';

/** One instance's metadata service. It takes version 2 requests only. */
export function serveMetadata(cloud: Cloud, instance: Instance): Promise<Listener> {
  const documents = metadataDocuments(cloud, instance);
  const tokenExpiries = new Map<string, number>();
  return listen(cloud.frontAddress, (request, response) => {
    const answer = (status: number, body = '') => void response.writeHead(status).end(body);
    const path = (request.url ?? '').replace(/^\/+latest\/|\/$/g, '');
    if (path === 'api/token') {
      const seconds = Number(request.headers['x-aws-ec2-metadata-token-ttl-seconds']);
      if (request.method !== 'PUT') return answer(405);
      if (!(seconds >= 1 && seconds <= LONGEST_TOKEN_SECONDS)) return answer(400);
      const token = randomHex(32);
      tokenExpiries.set(token, Date.now() + seconds * 1000);
      return answer(200, token);
    }
    if ((tokenExpiries.get(String(request.headers['x-aws-ec2-metadata-token'])) ?? 0) < Date.now()) return answer(401);
    const document = documents.get(path);
    if (document) return answer(200, document());
    if (!path.startsWith(CREDENTIALS)) cloud.problems.note(new Unmodelled(`the instance metadata at ${path}`));
    answer(404);
  });
}

function metadataDocuments(cloud: Cloud, instance: Instance): Map<string, () => string> {
  const { instanceId, instanceType, imageId, address, zone, roleName, userData } = instance;
  const identity = { accountId: ACCOUNT, region: cloud.region, availabilityZone: zone, privateIp: address };
  const fixed = {
    'user-data': userData,
    'meta-data/ami-id': imageId,
    'meta-data/instance-id': instanceId,
    'meta-data/instance-type': instanceType,
    'meta-data/local-ipv4': address,
    'meta-data/placement/availability-zone': zone,
    'meta-data/placement/availability-zone-id': zoneId(cloud.region, zone),
    'meta-data/placement/region': cloud.region,
    'dynamic/instance-identity/document': JSON.stringify({ ...identity, instanceId, instanceType, imageId }),
  };
  const documents = new Map(Object.entries(fixed).map(([path, text]) => [path, () => text]));
  if (!roleName) return documents;

  const keys = cloud.principals.issue(roleName);
  documents.set(CREDENTIALS, () => roleName);
  documents.set(`${CREDENTIALS}/${roleName}`, () =>
    JSON.stringify({
      Code: 'Success',
      Type: 'AWS-HMAC',
      AccessKeyId: keys.accessKeyId,
      SecretAccessKey: keys.secretAccessKey,
      Token: keys.sessionToken,
      // Real time, since that is what the machine compares it with.
      Expiration: new Date(Date.now() + 6 * 3_600_000).toISOString(),
    }),
  );
  return documents;
}
