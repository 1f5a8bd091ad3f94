/** What the sandbox's EC2 needs from whatever plays the hardware. */
export interface Tier {
  /** Prepares the network. `frontAddress` is where the sandbox's servers listen so that machines reach them. */
  start(): Promise<{ frontAddress: string }>;
  /** A fresh private address that this tier's machines, and the test itself, can reach. */
  allocateAddress(): string;
  createVolume(volume: { volumeId: string; sizeGiB: number; encrypted: boolean }): Promise<void>;
  /** Attached or not. The file system on it keeps its size. */
  growVolume(volumeId: string, sizeGiB: number): Promise<void>;
  deleteVolume(volumeId: string): Promise<void>;
  /** Resolves once the machine is powered on, without waiting for its user data. */
  launch(request: LaunchRequest): Promise<Machine>;
  /** Powers off what still runs and removes everything the tier made. */
  stop(): Promise<void>;
}

export interface LaunchRequest {
  readonly instanceId: string;
  readonly imageId: string;
  readonly instanceType: string;
  /** The address of the primary interface. */
  readonly address: string;
  /** Decoded from base64. */
  readonly userData: string;
  /** Points every AWS client on the machine at the sandbox. It holds no credentials: those come from instance metadata. */
  readonly env: Readonly<Record<string, string>>;
}

export interface Machine {
  attachVolume(volumeId: string): Promise<void>;
  attachInterface(networkInterface: { address: string; macAddress: string; deviceIndex: number }): Promise<void>;
  /** Restarts in good order. Attachments stay, and user data does not run again. */
  reboot(): Promise<void>;
  /** Stops in good order, as TerminateInstances does, and lets go of what is attached. */
  shutDown(): Promise<void>;
  /** Stops at once, as failed hardware does, and lets go of what is attached. */
  powerOff(): Promise<void>;
  /** All that the machine's programs have logged. It can still be read after the machine has stopped. */
  log(): Promise<string>;
}
