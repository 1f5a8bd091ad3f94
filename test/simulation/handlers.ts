import { clientsAfter } from '../../lib/model/clients/identity';
import { disturbsMembers, whyForbidden, whyUnready, type Proposal } from '../../lib/model/deploy/change-check';
import { isBeingClosed, nextClosingMove } from '../../lib/model/deploy/closing';
import { firstRecord } from '../../lib/model/state/record';
import { SPEC_FORMAT, type DesiredCluster, type Settings } from '../../lib/model/state/spec';
import { unhealthyMembers } from '../../lib/model/state/status';
import { planFor, releasesFor, withEarlier } from '../../lib/model/upgrades/release-supply';
import { nextRoll } from '../../lib/model/upgrades/roll';
import type { Activity } from './clock';
import type { Image, Member } from './member';
import type { World } from './world';

/** What a user has written. */
export interface Template {
  readonly version: string;
  readonly settings: Settings;
  readonly names: readonly string[];
  readonly image: Image;
  readonly soakSeconds: number;
  readonly initialData?: string;
  readonly isCopy?: boolean;
  /** The seconds by which it follows the other Region's backups, if it does. */
  readonly standbyDelay?: number;
  /** Of the credentials of its one named client, if it has that. */
  readonly clientRevision?: number;
  readonly allowUnhealthyChanges?: boolean;
}

export const SPEC_ID = 'Spec';

const PATIENCE_SECONDS = { health: 10, undoing: 8 * 60, leaving: 10 * 60, closing: 12 * 60 };

function supplyOf({ version, settings }: Template): Pick<Proposal, 'dnsName' | 'version' | 'settings' | 'releases'> {
  return { dnsName: 'etcd', version, settings, releases: [{ version, architecture: 'amd64', sha256: '', url: '' }] };
}

/** Why the Check resource refuses an update, if it does. */
export function* checkChange({ store, clock }: World, from: Template, to: Template): Activity<string | undefined> {
  const propose = (template: Template): Proposal => {
    const machine = template.image === from.image ? 'old' : 'new';
    return {
      ...supplyOf(template),
      members: template.names.map((name) => ({ name, subnetId: '', volumeGiB: 1, machine })),
    };
  };
  const record = store.readRecord();
  const change = { stackName: 'Stack', before: propose(from), after: propose(to), record, allowDowngrade: true };
  const forbidden = whyForbidden(change);
  if (forbidden || to.allowUnhealthyChanges || !disturbsMembers(change)) return forbidden;
  const complaint = (): string | undefined =>
    whyUnready({ ...change, record: store.readRecord() }, store.readReports());
  yield* clock.until(() => !complaint(), PATIENCE_SECONDS.health);
  return complaint();
}

function clientsAt(revision: number): DesiredCluster['clients'] {
  const rights = { rights: 'limited' as const, read: ['/app/'], readWrite: [] };
  return {
    named: [{ name: 'app', secretArn: 'app', revision, login: 'certificate', ...rights }],
    shared: 'on',
  };
}

export function writeSpec(world: World, template: Template, members: readonly Member[], isRollback: boolean): void {
  const { store } = world;
  const request: DesiredCluster = {
    ...supplyOf(template),
    clusterName: 'Etcd',
    soakSeconds: template.soakSeconds,
    members: members.map(({ self: { name, address, volumeId }, launch }) => {
      return { name, address, volumeId, zone: '', group: name, launchVersion: launch.version };
    }),
    authorities: { peerSecretArn: '', clientSecretArn: '' },
    snapshots: { bucket: world.name, prefix: '', everySeconds: 600, changeLogSeconds: 10, encryption: [] },
    upkeep: { defragmentRestSeconds: 86_400, compareEverySeconds: 120, keepSetAside: 1, replacesHungMachines: true },
    drillEverySeconds: 3_600,
    clients: template.clientRevision ? clientsAt(template.clientRevision) : undefined,
    sourceCluster: template.isCopy ? { endpoints: ['source'] } : undefined,
    standby:
      template.standbyDelay === undefined
        ? undefined
        : { bucket: world.other!.name, prefix: '', keys: [], delaySeconds: template.standbyDelay },
    initialData: template.initialData ? { location: template.initialData, keys: [] } : undefined,
  };
  store.record ??= firstRecord(request);
  const record = store.readRecord();
  const plan = record && !isRollback ? planFor(request, record.version, true) : undefined;
  const hops = plan?.ok ? plan.hops : [];
  store.spec = {
    ...request,
    ...clientsAfter(store.spec ?? {}, request, { isRollback }),
    releases: withEarlier(releasesFor(request, hops), store.spec?.releases ?? []),
    path: hops.map((hop) => ({ ...hop, needs: [...hop.needs] })),
    isRollback,
    allowUnhealthyChanges: template.allowUnhealthyChanges,
    format: SPEC_FORMAT,
    stackId: 'stack',
    logicalId: SPEC_ID,
    attempt: world.freshId('attempt'),
  };
  world.clock.stir();
}

/** The Spec resource holds a rollback up while the agents undo their part. */
export function* awaitUndoing({ store, clock }: World): Activity {
  const spec = store.spec!;
  const names = spec.members.map(({ name }) => name);
  yield* clock.until(() => {
    const record = store.readRecord();
    if (!record) return true;
    return !record.roll && (!nextRoll(spec, record) || unhealthyMembers(names, store.readReports()).length > 0);
  }, PATIENCE_SECONDS.undoing);
}

/** One try at deleting a Membership resource. */
export function* deleteMembership({ store, clock }: World, { self }: Member): Activity<boolean> {
  store.departures.add(self.volumeId);
  clock.stir();
  const hasLeft = (): boolean => store.readRecord()?.members.every((m) => m.volumeId !== self.volumeId) ?? false;
  return yield* clock.until(hasLeft, PATIENCE_SECONDS.leaving);
}

/** The Membership resources of a stack that is being deleted. Returns the last snapshot's location. */
export function* closeCluster({ store, clock, members }: World): Activity<string | undefined> {
  const departures = members.map(({ self }) => self.volumeId);
  for (const volumeId of departures) store.departures.add(volumeId);
  const giveUpAt = clock.now + PATIENCE_SECONDS.closing;
  for (let newsAt = clock.now; clock.now < giveUpAt; yield { nap: 10 }) {
    const [spec, reports] = [store.spec!, store.readReports()];
    if (isBeingClosed(spec, reports)) newsAt = clock.now;
    const move = nextClosingMove({
      spec,
      record: store.record!,
      reports,
      departures,
      quietSeconds: clock.now - newsAt,
    });
    if (move.kind === 'done') return move.lastSnapshot;
    if (move.kind === 'giveUp') return undefined;
    if (move.kind !== 'ask') continue;
    [store.spec, newsAt] = [{ ...spec, closing: move.closing }, clock.now];
    clock.stir();
  }
  return undefined;
}
