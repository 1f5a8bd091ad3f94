import { randomUUID } from 'node:crypto';
import { run } from '../../tools/programs';
import type { Network } from './network';

/** Packets in one direction. */
export interface Flow {
  readonly from: readonly string[];
  readonly to: readonly string[];
  /** Only TCP to these ports. So `from` cannot connect to them, and can still be connected to. */
  readonly ports?: readonly number[];
}

/**
 * An nftables table that drops packets as they cross a bridge. Neither end gets an error, and it holds through a reboot.
 */
export class Partition {
  private healed = false;

  private constructor(private readonly table: string) {}

  static async create(network: Network, flows: readonly Flow[]): Promise<Partition> {
    const table = `${network.name}_${randomUUID().slice(0, 8)}`;
    const set = (items: readonly (string | number)[]) => `{ ${items.join(', ')} }`;
    const rules = flows.map(({ from, to, ports }) => {
      const match = `ip saddr ${set(from)} ip daddr ${set(to)}${ports ? ` tcp dport ${set(ports)}` : ''}`;
      return `${match} counter drop;`;
    });
    const chain = `chain cut { type filter hook prerouting priority 0; ${rules.join(' ')} }`;
    await run('nft', [`table bridge ${table} { ${chain}; }`]);
    return new Partition(table);
  }

  /** How many packets of each flow have been dropped. */
  async dropped(): Promise<number[]> {
    const listing = await run('nft', ['list', 'table', 'bridge', this.table]);
    return [...listing.matchAll(/counter packets (\d+)/g)].map(([, packets]) => Number(packets));
  }

  async heal(): Promise<void> {
    if (this.healed) return;
    this.healed = true;
    await run('nft', ['delete', 'table', 'bridge', this.table]);
  }
}
