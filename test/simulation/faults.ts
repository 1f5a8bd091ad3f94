import type { Activity } from './clock';
import { isHealthy } from './etcd';
import { EtcdCalls } from './etcd-calls';
import { Volume, type Member } from './member';
import type { World } from './world';

export const FAULT_KINDS = [
  ...[
    'agent crash',
    'frozen agent',
    'etcd crash',
    'frozen etcd',
    'busy etcd',
    'slow disk',
    'hung machine',
    'reboot',
    'power cut',
    'machine lost',
    'partition',
  ],
  ...['S3 outage', 'lost calls', 'slow calls', 'record deleted', 'cancellation', 'failed task'],
  ...['fragmentation', 'full database', 'compaction', 'divergence', 'wrong peer URL', 'volume grown'],
  ...['data deleted', 'data damaged', 'volume wiped', 'volume gone'],
] as const;
export type FaultKind = (typeof FAULT_KINDS)[number];

const DISK_FAULTS: readonly FaultKind[] = ['data deleted', 'data damaged', 'volume wiped', 'volume gone'];
const MOST_PER_OPERATION = 6;
/** A group waits 15 minutes for a signal. No agent could outlast a fault that silences it for so long. */
const LONGEST_SECONDS = 150;
/** Unless the other members end it first. */
const HANG_SECONDS = 420;

/** Strikes at the moments when agents are changing something. Every fault ends by itself, except the loss of a disk. */
export class Faults {
  /** The number that have struck, and that have yet to end. */
  struck = 0;
  lasting = 0;
  disksLost = 0;
  /** It crashes on these members, or on all, until the user edits the template. */
  badRelease?: { readonly version: string; readonly only?: string };
  /** Every task of this kind fails. */
  failingTask?: string;
  private left = 0;
  private lossySpells = 0;
  private slowSpells = 0;
  private tasksToFail = 0;

  constructor(private readonly world: World) {}

  allow(): void {
    this.left = this.world.profile.faultKinds.length > 0 ? MOST_PER_OPERATION : 0;
  }

  *heal(): Activity {
    this.left = this.tasksToFail = 0;
    yield* this.world.clock.until(() => this.lasting === 0, Infinity);
  }

  /** Perhaps has a fault strike, before this member's next write or soon after it. */
  tempt(member: Member, rate = this.world.profile.faultRate): void {
    const { random, profile, members } = this.world;
    if (this.left === 0 || !random.chance(rate)) return;
    this.left--;
    const victim = random.chance(0.5) ? member : random.pick(members);
    const delay = random.pick([0, 0, 0.1, 5]) * random.next();
    this.inflict(random.pick(profile.faultKinds), victim, delay);
  }

  inflict(kind: FaultKind, victim: Member, afterSeconds = 0): void {
    this.lasting++;
    this.world.clock.spawn(this.strike(kind, victim), afterSeconds);
  }

  dropsCall(): boolean {
    return this.lossySpells > 0 && this.world.random.chance(0.2);
  }

  /** The seconds that a call takes. */
  latency(): number {
    const { random } = this.world;
    return this.slowSpells > 0 && random.chance(0.2) ? random.between(0.5, 15) : random.between(0.005, 0.05);
  }

  /** Giving a downgrade up cannot be given up. */
  failsTask(kind: string): boolean {
    return kind === this.failingTask || (kind !== 'cancelDowngrade' && this.tasksToFail > 0 && this.tasksToFail-- > 0);
  }

  isBadRelease(version: string, { name }: Member): boolean {
    return version === this.badRelease?.version && (this.badRelease.only ?? name) === name;
  }

  private *strike(kind: FaultKind, victim: Member): Activity {
    const { world } = this;
    const seconds =
      kind === 'hung machine' ? HANG_SECONDS : world.random.pick([3, 30, LONGEST_SECONDS]) * world.random.next();
    if (world.members.includes(victim)) {
      this.struck++;
      world.count(`fault: ${kind}`);
      world.note(`FAULT ${kind}: ${victim.name}, ${seconds.toFixed(1)} s`);
      const end = DISK_FAULTS.includes(kind) ? this.loseDisk(kind, victim) : this.begin(kind, victim, seconds);
      world.clock.stir();
      yield seconds;
      end?.();
    }
    // An idle pair may not have been looked at while the fault lasted.
    for (const side of [world, world.other]) side?.region.noteHindrance();
    this.lasting--;
    world.clock.stir();
  }

  /** Returns what ends it, if anything must. */
  private begin(kind: FaultKind, victim: Member, seconds: number): (() => void) | void {
    const { world } = this;
    const { random, store } = world;
    switch (kind) {
      case 'agent crash':
        return world.startAgent(victim, Math.min(seconds, 5));
      case 'frozen agent': {
        const agent = victim.machine?.agent;
        if (agent) agent.frozenUntil = Math.max(agent.frozenUntil, world.clock.now + seconds);
        return;
      }
      case 'frozen etcd':
        return this.freezeEtcd(victim);
      case 'busy etcd':
        return this.keepBusy(random.chance(0.5) ? [victim] : world.members);
      case 'slow disk':
        return this.slowDown(
          world.members.filter(({ server }) => (server && server.leader === server) || random.chance(0.3)),
        );
      case 'hung machine':
        return this.hang(victim);
      case 'etcd crash':
        return this.killEtcd(victim);
      case 'reboot':
        return world.reboot(victim, seconds);
      case 'power cut':
        return world.members.forEach((member) => world.reboot(member, seconds * random.next()));
      case 'machine lost':
        return victim.machine && world.launchMachine(victim, victim.machine.launch);
      case 'partition':
        return this.partition(world.members.filter((member) => member === victim || random.chance(0.2)));
      case 'S3 outage': {
        const cutOff = random.chance(0.5) ? [victim] : [...world.members];
        for (const member of cutOff) member.awsOutages++;
        return () => cutOff.forEach((member) => member.awsOutages--);
      }
      case 'lost calls':
        this.lossySpells++;
        return () => this.lossySpells--;
      case 'slow calls':
        this.slowSpells++;
        return () => this.slowSpells--;
      case 'record deleted':
        store.recordDeletions++;
        return () => store.recordDeletions--;
      case 'cancellation':
        return world.stack.template && world.stack.cancel();
      case 'fragmentation':
        return world.members.forEach(({ volume: { data } }) => data && (data.isFragmented = true));
      case 'divergence':
        if (
          victim.volume.data &&
          victim.volume.data.log.peers.length > 2 &&
          !world.members.some(({ volume }) => volume.data?.isDiverged)
        )
          victim.volume.data.isDiverged = true;
        return;
      case 'full database':
        return world.clients.fill();
      case 'compaction':
        return world.clients.compact();
      case 'wrong peer URL':
        return isHealthy(victim.server)
          ? new EtcdCalls(world.etcd, victim.server).setWrongUrl(victim.server.data.memberId, 'https://localhost:2380')
          : undefined;
      case 'volume grown':
        victim.volume.canGrow = true;
        return;
      case 'failed task':
        this.tasksToFail++;
        return () => (this.tasksToFail = 0);
    }
  }

  private killEtcd({ server }: Member): void {
    this.world.invariants.noteBlow();
    if (server) this.world.etcd.kill(server);
  }

  private freezeEtcd({ server }: Member): (() => void) | void {
    const { etcd, invariants } = this.world;
    if (!server?.data) return;
    const setFrozen = (isFrozen: boolean) => {
      server.isFrozen = isFrozen;
      invariants.noteBlow();
      etcd.dropBrokenLinks();
    };
    setFrozen(true);
    return () => setFrozen(false);
  }

  private hang(victim: Member): (() => void) | void {
    const { world } = this;
    const { machine } = victim;
    if (!machine) return;
    world.halt(victim);
    return () => victim.machine === machine && !machine.agent && world.launchMachine(victim, machine.launch);
  }

  private slowDown(members: readonly Member[]): () => void {
    const setSlow = (isSlow: boolean) => members.forEach(({ disk }) => disk.setSlow(isSlow, this.world.clock.now));
    setSlow(true);
    return () => setSlow(false);
  }

  private keepBusy(members: readonly Member[]): () => void {
    const servers = members.flatMap(({ server }) => (server?.data ? server : []));
    const setBusy = (isBusy: boolean) => {
      for (const server of servers) server.isBusy = isBusy;
      this.world.invariants.noteBlow();
    };
    setBusy(true);
    return () => setBusy(false);
  }

  /** Half the time, those that are cut off lose S3 too. */
  private partition(cutOff: readonly Member[]): () => void {
    const { etcd, invariants, random } = this.world;
    const side = this.struck;
    const outages = random.pick([0, 1]);
    for (const member of cutOff) [member.side, member.awsOutages] = [side, member.awsOutages + outages];
    invariants.noteBlow();
    etcd.dropBrokenLinks();
    return () => {
      for (const member of cutOff) member.awsOutages -= outages;
      for (const member of cutOff) if (member.side === side) member.side = 0;
      invariants.noteBlow();
      etcd.dropBrokenLinks();
    };
  }

  private loseDisk(kind: FaultKind, victim: Member): void {
    const { world } = this;
    const { volume, machine } = victim;
    // A copy is not recovered, but deployed again.
    if (volume.isGone || !machine || world.clients.mayUseSource) return;
    this.disksLost++;
    this.killEtcd(victim);
    if (kind === 'data deleted') volume.data = undefined;
    else if (kind === 'data damaged') volume.data &&= { ...volume.data, isDamaged: true };
    else {
      victim.volume = new Volume();
      victim.volume.isGone = kind === 'volume gone';
      world.launchMachine(victim, machine.launch);
    }
  }
}
