import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { assetBucketOf, type Region } from './account';
import { Clock } from './clock';
import { Cloud } from './cloud';
import { Problems, Unmodelled } from './errors';
import { Backends, type Executables } from './front/backends';
import { Principals } from './front/principals';
import { Audit } from './iam/audit';
import type { Readings } from './readings';
import type { Tier } from './tiers/tier';

/** The account's Regions, and what they share. */
export class Regions {
  readonly problems = new Problems();
  readonly clock = new Clock((error) => this.problems.fault(error));
  readonly principals = new Principals();
  readonly audit = new Audit();
  /** One of each serves all Regions. moto keeps them apart itself, and the front does so for MinIO. */
  readonly backends: Backends;
  /** Where each bucket is, by its name. */
  readonly buckets = new Map<string, Region>();
  private readonly directory = mkdtempSync(join(tmpdir(), 'sandbox-stores-'));
  private readonly clouds = new Map<string, Cloud>();

  constructor(readonly executables: Executables) {
    this.backends = new Backends(executables, this.directory);
  }

  async add(region: Region, tier: Tier, readings?: Partial<Readings>): Promise<Cloud> {
    if (this.clouds.has(region)) throw new Error(`The sandbox has ${region} already`);
    const cloud = new Cloud(this, region, tier, readings);
    await cloud.start();
    this.clouds.set(region, cloud);
    this.buckets.set(assetBucketOf(region), region);
    return cloud;
  }

  get(region: string | undefined): Cloud {
    const cloud = this.clouds.get(region ?? '');
    if (!cloud) throw new Unmodelled(`the region ${region}`);
    return cloud;
  }

  all(): Cloud[] {
    return [...this.clouds.values()];
  }

  async stop(): Promise<void> {
    this.clock.stop();
    // No front closes while a machine or a function of any Region could still call it.
    const halts = await Promise.allSettled(this.all().map((cloud) => cloud.halt()));
    await Promise.all([...this.all().map((cloud) => cloud.close()), this.backends.stop()]);
    await rm(this.directory, { recursive: true, force: true, maxRetries: 3 });
    for (const halt of halts) if (halt.status === 'rejected') throw halt.reason;
    this.problems.throwIfAny();
  }
}
