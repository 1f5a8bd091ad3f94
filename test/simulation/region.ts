import { servesClients } from './clients';
import { Refusal } from './etcd-calls';
import { Violation } from './invariants';
import type { StateStore } from './state-store';
import type { World } from './world';

/** For the last fault to have passed, a look for a successor to be made, and etcd to stop. */
const SECONDS_TO_LEARN = 15;

/** One side of a standby and its primary, as the other finds it. */
export class Region {
  isAway = false;
  /** An operator has promoted the other side without this one, which has yet to step down. */
  isVouchedGone = false;
  /** When something last kept word of a successor from getting here. */
  private hinderedAt = -Infinity;

  constructor(private readonly world: World) {}

  get isWritable(): boolean {
    return this.world.etcd.servers.some(
      (server) => servesClients(server) && !server.data.log.alarms.some(({ fence }) => fence),
    );
  }

  /** A copy lies in the Region of the standby that follows it. */
  backupsAt(bucket: string): StateStore {
    const { store, region, profile } = bucket === this.world.name ? this.world : this.world.other!;
    if (region.isAway && !profile.followsCopy) throw new Refusal('that Region is out of reach');
    return store;
  }

  /** Its machines lose power, or else run on and reach nothing outside. Returns what brings it back. */
  takeAway(losesPower: boolean): () => void {
    const { world } = this;
    const { members, random } = world;
    world.note(`THE REGION ${losesPower ? 'LOSES POWER' : 'IS CUT OFF'}`);
    world.count(`region: ${losesPower ? 'dark' : 'cut off'}`);
    this.isAway = true;
    if (losesPower) members.forEach((member) => world.halt(member));
    return () => {
      world.note('THE REGION IS BACK');
      this.noteHindrance();
      if (losesPower && world.profile.followsCopy) this.hinderedAt = -Infinity;
      this.isAway = false;
      if (losesPower) members.forEach((member) => world.reboot(member, random.between(0, 20)));
    };
  }

  checkOneIsWritable(): void {
    const { other, clock } = this.world;
    if (!other) return;
    const sides = [this, other.region];
    for (const side of sides) side.noteHindrance();
    if (!sides.every(({ isWritable }) => isWritable)) return;
    if (!sides.some(({ isVouchedGone, hinderedAt }) => isVouchedGone && clock.now - hinderedAt <= SECONDS_TO_LEARN))
      throw new Violation('one side is writable', 'both take writes');
  }

  noteHindrance(): void {
    const { faults, other, clock } = this.world;
    if (this.isAway || faults.lasting + (other?.faults.lasting ?? 0) > 0) this.hinderedAt = clock.now;
  }
}
