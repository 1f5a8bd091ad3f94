import { attempt, run } from '../../tools/programs';
import type { Machine } from '../tier';

export type NetworkInterface = Parameters<Machine['attachInterface']>[0];

// The numbers that amazon-ec2-net-utils uses. A device's index is added to each.
const ROUTE_METRIC = 512;
const ROUTE_TABLE = 10_000;

/** A machine's links share one bridge, so each must answer ARP only for its own address, as on EC2. */
const LINK_SETTINGS = { arp_ignore: 1, arp_announce: 2, arp_notify: 1, rp_filter: 2 };

const ip = (command: string) => run('ip', command.split(' '));

/** A bridge with a /24 of the range that is set aside for benchmarks. */
export class Network {
  private lastHost = 1;
  private lastPort = 0;

  private constructor(private readonly subnet: number) {}

  /** Creating a bridge claims its subnet, so that tests in parallel each get their own. */
  static async create(): Promise<Network> {
    for (let subnet = 0; subnet < 256; subnet++) {
      const network = new Network(subnet);
      // A bridge without a MAC of its own borrows a port's, and changes it when that machine goes.
      const add = `link add ${network.name} address ${macAddressFor(network.bridgeAddress)} type bridge`;
      const { code, stderr } = await attempt('ip', add.split(' '), { env: { LC_ALL: 'C' } });
      if (stderr.includes('File exists')) continue;
      if (code !== 0) throw new Error(`Could not create a bridge: ${stderr.trim()}`);
      await ip(`address add ${network.bridgeAddress}/24 dev ${network.name}`);
      await ip(`link set ${network.name} up`);
      return network;
    }
    throw new Error('Every subnet of the host tier is in use.');
  }

  get name(): string {
    return `sandbox${this.subnet}`;
  }

  get bridgeAddress(): string {
    return `198.18.${this.subnet}.1`;
  }

  get cidr(): string {
    return `198.18.${this.subnet}.0/24`;
  }

  allocateAddress(): string {
    if (this.lastHost === 254) throw new Error(`${this.cidr} has no address left.`);
    return `198.18.${this.subnet}.${++this.lastHost}`;
  }

  allocatePortName(): string {
    return `port${this.subnet}-${++this.lastPort}`;
  }

  async remove(): Promise<void> {
    await ip(`link delete ${this.name}`);
  }
}

/** The network of one boot of one machine. It has no default route, so nothing but the bridge can be reached. */
export class NetworkNamespace {
  private readonly ports: string[] = [];
  private exists = false;

  constructor(
    private readonly network: Network,
    private readonly name: string,
  ) {}

  get path(): string {
    return `/run/netns/${this.name}`;
  }

  async create(primaryAddress: string): Promise<void> {
    await ip(`netns add ${this.name}`);
    this.exists = true;
    await ip(`-netns ${this.name} link set lo up`);
    const settings = Object.entries(LINK_SETTINGS).map(
      ([setting, value]) => `echo ${value} > /proc/sys/net/ipv4/conf/all/${setting}`,
    );
    await run('nsenter', [`--net=${this.path}`, 'sh', '-ec', settings.join('\n')]);
    await this.plug({ address: primaryAddress, macAddress: macAddressFor(primaryAddress), deviceIndex: 0 });
  }

  /** Adds the link and its address. The metric makes outbound connections prefer the primary interface. */
  async plug({ address, macAddress, deviceIndex }: NetworkInterface): Promise<void> {
    const port = this.network.allocatePortName();
    const link = linkName(deviceIndex);
    const peer = `peer name ${link} address ${macAddress} netns ${this.name}`;
    await ip(`link add ${port} up master ${this.network.name} type veth ${peer}`);
    this.ports.push(port);
    await ip(`-netns ${this.name} address add ${address}/24 dev ${link} metric ${ROUTE_METRIC + deviceIndex}`);
    await ip(`-netns ${this.name} link set ${link} up`);
  }

  /** Makes what is sent from an interface's address leave by that interface. */
  async routeBySource({ address, deviceIndex }: NetworkInterface): Promise<void> {
    const table = ROUTE_TABLE + deviceIndex;
    await ip(`-netns ${this.name} route add ${this.network.cidr} dev ${linkName(deviceIndex)} table ${table}`);
    await ip(`-netns ${this.name} rule add from ${address} priority ${table} table ${table}`);
  }

  async unplugAll(): Promise<void> {
    await Promise.all(this.ports.splice(0).map((port) => ip(`link delete ${port}`)));
  }

  async remove(): Promise<void> {
    // The kernel would remove the links too, but only later, and their addresses may be wanted at once.
    await this.unplugAll();
    if (this.exists) await ip(`netns delete ${this.name}`);
  }
}

function linkName(deviceIndex: number): string {
  return `ens${5 + deviceIndex}`;
}

/** The same on every boot, so that no neighbour's ARP entry goes stale. */
function macAddressFor(address: string): string {
  return ['fe', '00', ...address.split('.').map((octet) => Number(octet).toString(16).padStart(2, '0'))].join(':');
}
