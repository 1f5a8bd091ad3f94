import { z } from 'zod';
import { HANDOVER_FOLDER } from '../model/layout';
import { HANDOVER_FORMAT, Offer, Ruling, Succession } from '../model/standby/handover';
import type { Store } from './store';

/** What one primary and its standbys have left for each other, beside its backups. Nothing there is ever replaced. */
export class Handovers {
  private readonly folder: string;

  constructor(
    private readonly store: Pick<Store, 'create' | 'readText' | 'url'>,
    prefix: string,
    primary: string,
  ) {
    this.folder = `${prefix}${HANDOVER_FOLDER}${primary}/`;
  }

  /** A primary looks often for a successor only where it has a standby. */
  async register(standby: string): Promise<void> {
    await this.add('standby', { standby });
  }

  async hasStandby(): Promise<boolean> {
    return (await this.read('standby', z.object({}))) !== undefined;
  }

  async announce(tenure: number, { id, successor }: Succession): Promise<void> {
    await this.add(`tenure-${tenure}`, { id, successor });
  }

  successionOf(tenure: number): Promise<Succession | undefined> {
    return this.read(`tenure-${tenure}`, Succession);
  }

  async offer(id: string, offer: Offer): Promise<void> {
    await this.add(`${id}.offer`, offer);
  }

  offerOf(id: string): Promise<Offer | undefined> {
    return this.read(`${id}.offer`, Offer);
  }

  /** Only the first counts, so read it back. */
  async rule(id: string, ruling: Ruling): Promise<void> {
    await this.add(`${id}.ruling`, ruling);
  }

  rulingOf(id: string): Promise<Ruling | undefined> {
    return this.read(`${id}.ruling`, Ruling);
  }

  private add(name: string, value: object): Promise<boolean> {
    return this.store.create(`${this.folder}${name}.json`, { format: HANDOVER_FORMAT, ...value });
  }

  private async read<T>(name: string, schema: z.ZodType<T>): Promise<T | undefined> {
    const key = `${this.folder}${name}.json`;
    const stored = await this.store.readText(key);
    try {
      return stored && schema.parse(JSON.parse(stored.value));
    } catch (cause) {
      throw new Error(`${this.store.url(key)} is damaged`, { cause });
    }
  }
}
