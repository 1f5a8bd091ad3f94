import * as z from 'zod';
import { StateStore } from '../aws/state-store';
import { authoritiesOf, whyNameTaken, withEarlierIssuers, type Issuer } from '../model/certificates/trust';
import { clientsAfter, whyRevived } from '../model/clients/identity';
import { whyNotRevocable } from '../model/clients/pair';
import { messageOf, PermanentError } from '../model/errors';
import type { ClusterView } from '../model/restore/rebuild';
import { isInReserve } from '../model/standby/role';
import { firstRecord, type ClusterRecord } from '../model/state/record';
import { DesiredCluster, SPEC_FORMAT, type Spec } from '../model/state/spec';
import { unhealthyMembers } from '../model/state/status';
import { planFor, releasesFor, withEarlier } from '../model/upgrades/release-supply';
import { describeRoll, nextRoll } from '../model/upgrades/roll';
import { readIssuer } from './certificates';
import { sharedSerialOf, stockPasswords, updateClientSecrets } from './client-secrets';
import { bucketOf, isPartOfRollback } from './clients';
import { lastingComplaint, retry, type ResourceEvent, type ResourceResult } from './custom-resource';

const Properties = z.object({
  request: DesiredCluster,
  allowUnhealthyChanges: z.stringbool(),
  allowDowngrade: z.stringbool().default(false),
  skipStages: z.stringbool().default(false),
});

/** Well inside Lambda's limit. What is left then, the agents finish once the stack is idle. */
const UNDO_PATIENCE_MS = 8 * 60_000;

/** Tells the agents what the template asks for. */
export async function handleSpec(event: ResourceEvent): Promise<ResourceResult> {
  const state = new StateStore(bucketOf(event.ResourceProperties));
  const { request } = Properties.parse(event.ResourceProperties);
  const isRollback = await isPartOfRollback(event);
  try {
    if (event.RequestType === 'Create') await retry(() => state.createRecord(firstRecord(request)));
    if (event.RequestType === 'Delete') await logLastReports(state, request);
    else {
      const spec = await retry(() => writeSpec(state, event, isRollback));
      if (isRollback) await awaitUndoing(state, spec);
      await retry(() => updateClientSecrets(spec));
    }
  } catch (error) {
    // A delete or a rollback must finish whatever happens.
    if (event.RequestType !== 'Delete' && !isRollback) throw error;
    console.error(JSON.stringify({ ignored: messageOf(error) }));
  }
  return { physicalId: state.bucket.name };
}

async function writeSpec(state: StateStore, event: ResourceEvent, isRollback: boolean): Promise<Spec> {
  const { request, allowUnhealthyChanges, allowDowngrade, skipStages } = Properties.parse(event.ResourceProperties);
  const [earlier, record] = await Promise.all([state.readSpec(), state.readRecord()]);
  const plan = record && !isRollback ? planFor(request, record.value.version, allowDowngrade) : undefined;
  const hops = plan?.ok ? plan.hops : [];
  const standby =
    record && earlier && isInReserve(record.value) && !isRollback
      ? { members: earlier.members, record: record.value, reports: await state.readReports(earlier.members) }
      : undefined;
  const spec: Spec = {
    ...request,
    releases: withEarlier(releasesFor(request, hops), earlier?.releases ?? []),
    path: hops.map((hop) => ({ ...hop, needs: [...hop.needs] })),
    ...(await gatherClients(request, earlier, standby, isRollback)),
    isRollback,
    allowUnhealthyChanges,
    issuers: await gatherIssuers(request, earlier, record?.value),
    // What was done at once can be undone only at once.
    skipsStages: skipStages || (isRollback && earlier?.skipsStages),
    format: SPEC_FORMAT,
    stackId: event.StackId,
    logicalId: event.LogicalResourceId,
    attempt: event.RequestId,
  };
  await state.writeSpec(spec);
  return spec;
}

async function gatherClients(
  request: DesiredCluster,
  earlier: Spec | undefined,
  standby: ClusterView | undefined,
  isRollback: boolean,
): Promise<Pick<Spec, 'clients' | 'revoked'>> {
  const revived = earlier && !isRollback && whyRevived(earlier, request);
  if (revived) throw new PermanentError(revived);
  const isSharedOff = [request, earlier].some((each) => each?.clients?.shared === 'off');
  const sharedSerial = isSharedOff ? await sharedSerialOf(request) : undefined;
  await stockPasswords(request).catch((error: unknown) => {
    // The members must hear of a rollback whatever happens.
    if (!isRollback) throw error;
    console.error(JSON.stringify({ ignored: messageOf(error) }));
  });
  const after = clientsAfter(earlier ?? {}, request, { isRollback, sharedSerial, isStandby: standby !== undefined });
  const refusal = earlier && standby && whyNotRevocable(standby, earlier, after.revoked);
  if (refusal) throw new PermanentError(refusal);
  return after;
}

async function gatherIssuers(
  request: DesiredCluster,
  earlier: Spec | undefined,
  record: ClusterRecord | undefined,
): Promise<Issuer[]> {
  const known = earlier?.issuers ?? [];
  // A secret is read once. It may since have been lost, and a rollback may get here before the right to read it is back.
  const issuers = await Promise.all(
    authoritiesOf(request).map(
      async (authority) =>
        known.find(({ peerSecretArn }) => peerSecretArn === authority.peerSecretArn) ?? readIssuer(authority),
    ),
  );
  const taken = record && whyNameTaken(issuers, known, record);
  if (taken) throw new PermanentError(taken);
  return withEarlierIssuers(issuers, known, [earlier, record, record?.roll?.to]);
}

/** No group rolls back while this waits, so the agents have the cluster to themselves. */
async function awaitUndoing(state: StateStore, spec: Spec): Promise<void> {
  const names = spec.members.map(({ name }) => name);
  const unfinished = await lastingComplaint(async () => {
    const record = (await state.readRecord())?.value;
    const roll = record && (record.roll ?? nextRoll(spec, record));
    // With a member down a new roll cannot begin, and the machines that roll back next may be its cure.
    const cannotBegin = !record?.roll && unhealthyMembers(names, await state.readReports(spec.members)).length > 0;
    return roll && !cannotBegin ? describeRoll(roll) : undefined;
  }, UNDO_PATIENCE_MS);
  if (unfinished) console.error(JSON.stringify({ unfinished }));
}

/** When a first deploy fails, the state bucket goes with it. This function's log stays, and has the reasons in full. */
async function logLastReports(state: StateStore, { members }: DesiredCluster): Promise<void> {
  for (const { status } of (await state.readReports(members)).values()) {
    console.log(JSON.stringify({ lastStatus: status }));
  }
}
