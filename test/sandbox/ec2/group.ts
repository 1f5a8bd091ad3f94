import type { Cloud } from '../cloud';
import type { Instance, InstanceSpec } from './compute';

const CONFIGURATION_TAGS = ['aws:ec2launchtemplate:id', 'aws:ec2launchtemplate:version'];

/** An Auto Scaling group of size 1. */
export class Group {
  /** All that it has launched, oldest first. */
  readonly instances: Instance[] = [];
  private healing = true;
  private deleted = false;

  constructor(
    private readonly cloud: Cloud,
    /** What the next instance is launched from. */
    public spec: InstanceSpec,
  ) {}

  get current(): Instance | undefined {
    return this.instances.at(-1);
  }

  isOutdated(): boolean {
    const { current, spec } = this;
    return (
      current?.subnetId !== spec.subnetId || CONFIGURATION_TAGS.some((tag) => current?.tags[tag] !== spec.tags[tag])
    );
  }

  /** The new instance starts while the old one is still shutting down. */
  replaceInstance(): Instance {
    const old = this.current;
    if (old) {
      old.onLost = undefined;
      void this.cloud.compute.terminate(old);
    }
    const instance = this.cloud.compute.launch(this.spec);
    instance.onLost = () => this.heal();
    this.instances.push(instance);
    return instance;
  }

  suspendHealing(): void {
    this.healing = false;
  }

  resumeHealing(): void {
    this.healing = true;
    this.heal();
  }

  async delete(): Promise<void> {
    this.deleted = true;
    await Promise.all(this.instances.map((instance) => this.cloud.compute.terminate(instance)));
  }

  heal(): void {
    const canLaunch = !this.cloud.compute.stopped && !this.cloud.isAway;
    if (this.healing && !this.deleted && canLaunch && this.current?.terminated) this.replaceInstance();
  }
}
