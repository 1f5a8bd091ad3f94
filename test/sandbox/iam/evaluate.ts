import type { Simulation } from '@cloud-copilot/iam-simulate';
import { ACCOUNT, REGION } from '../account';
import type { PolicyDocument } from '../resources/iam';
import type { Need } from './inventory';

export interface Caller {
  readonly roleArn: string;
  readonly policies: readonly PolicyDocument[];
}

/** Asks iam-simulate. Throws if a policy is invalid, or if IAM has no such action, resource or condition key. */
export async function isAllowed({ roleArn, policies }: Caller, need: Need, region = REGION): Promise<boolean> {
  // Loaded only now, since most sandboxes have no role to check.
  const { runSimulation } = await import('@cloud-copilot/iam-simulate');
  const contextVariables = {
    // The sandbox speaks plain HTTP, where the SDK would speak TLS to AWS.
    'aws:SecureTransport': 'true',
    'aws:RequestedRegion': region,
    'aws:PrincipalAccount': ACCOUNT,
    'aws:PrincipalArn': roleArn,
    ...need.context,
  };
  const resource = { resource: need.resource, accountId: ACCOUNT };
  const simulation: Simulation = {
    request: { principal: roleArn, action: need.action, resource, contextVariables },
    identityPolicies: policies.map((policy, index) => ({ name: String(index), policy })),
    resourcePolicy: need.resourcePolicy,
    serviceControlPolicies: [],
    resourceControlPolicies: [],
  };
  const answer = await runSimulation(respelled(simulation), {});
  if (answer.resultType === 'error') throw new Error(JSON.stringify(answer.errors));
  const ignored = answer.resultType === 'single' && answer.result.ignoredContextKeys?.join(', ');
  if (ignored) throw new Error(`${need.action} has no condition key ${ignored}`);
  return answer.overallResult === 'Allowed';
}

/**
 * The evaluator drops an encryption context, and refuses the ARN of a public parameter for having no account. So each
 * gets a name that it does take, in the request and the policies alike.
 */
function respelled(simulation: Simulation): Simulation {
  const text = JSON.stringify(simulation)
    .replaceAll('"kms:EncryptionContext:', '"aws:PrincipalTag/encryption-context.')
    .replaceAll('::parameter/aws/', ':000000000000:parameter/aws/');
  return JSON.parse(text);
}
