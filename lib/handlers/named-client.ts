import * as z from 'zod';
import { StateStore } from '../aws/state-store';
import type { DeclaredClient } from '../model/clients/config';
import { markOf } from '../model/clients/identity';
import { whyNotIssuable } from '../model/clients/pair';
import { messageOf, PermanentError } from '../model/errors';
import { isCopying } from '../model/replication/copy';
import { isInReserve } from '../model/standby/role';
import type { Spec } from '../model/state/spec';
import { freshStatus } from '../model/state/status';
import { updateNamed } from './client-secrets';
import { bucketOf, isPartOfRollback } from './clients';
import { lastingComplaint, retry, type ResourceEvent, type ResourceResult } from './custom-resource';

const Properties = z.object({ client: z.object({ secretArn: z.string() }) });
const PATIENCE_MS = { forward: 5 * 60_000, backward: 60_000 };

/**
 * Holds a deploy until a client's rights are in force, and only then gives it a certificate: before auth is on, that
 * could do anything. Its id is the secret's ARN, so that whatever uses the secret waits too.
 */
export async function handleNamedClient(event: ResourceEvent): Promise<ResourceResult> {
  const { secretArn } = Properties.parse(event.ResourceProperties).client;
  const state = new StateStore(bucketOf(event.ResourceProperties));
  const isForward = event.RequestType !== 'Delete' && !(await isPartOfRollback(event));
  try {
    const spec = await retry(() => state.readSpec());
    const client = spec?.clients?.named.find((each) => each.secretArn === secretArn);
    if (!spec || (isForward && !client))
      throw new PermanentError('The spec lacks this client. Deploy the stack again.');
    // The spec still has a client that goes with the whole cluster.
    if (event.RequestType === 'Delete' && client) return { physicalId: secretArn };
    const patienceMs = isForward ? PATIENCE_MS.forward : PATIENCE_MS.backward;
    const newcomer = event.RequestType === 'Create' ? client : undefined;
    const complaint = await lastingComplaint(() => whyNotInForce(state, spec, newcomer), patienceMs);
    if (complaint) throw new PermanentError(complaint);
    if (client) await retry(() => updateNamed(spec, client));
  } catch (error) {
    // A delete or a rollback must finish whatever happens, and the agents go on without it.
    if (isForward) throw error;
    console.error(JSON.stringify({ ignored: messageOf(error) }));
  }
  return { physicalId: secretArn };
}

async function whyNotInForce(state: StateStore, spec: Spec, newcomer?: DeclaredClient): Promise<string | undefined> {
  const { clients, members } = spec;
  const [record, reports] = await Promise.all([state.readRecord(), state.readReports(members)]);
  // A copy or a standby is closed, and sets its clients up before it opens.
  if (record && isInReserve(record.value))
    return newcomer && whyNotIssuable({ members, record: record.value, reports }, spec, newcomer);
  if (!clients || (record && isCopying(record.value))) return undefined;
  const statuses = members.flatMap(({ name }) => freshStatus(reports, name) ?? []);
  if (statuses.some(({ clientsMark }) => clientsMark === markOf(clients))) return undefined;
  const problem = statuses.find(({ upkeepProblem }) => upkeepProblem)?.upkeepProblem;
  return `No member has set up the clients' users and roles: ${problem ?? 'see cdk-etcd status'}`;
}
