/** One line that the agent or etcd printed, or that systemd said of either. */
export interface LogLine {
  readonly source: 'agent' | 'etcd';
  readonly timestamp: number;
  readonly message: string;
}

export interface LogPage {
  readonly lines: readonly LogLine[];
  /** Marks these lines as sent. Until then they are read again, by a later agent too. */
  commit(): Promise<void>;
}

/** The machine's own store of logs. It is the only buffer, so an outage of CloudWatch costs the agent no memory. */
export interface MachineLogs {
  /** The oldest lines that have not been sent. It stops at the first line that takes it past `bytes`. */
  read(bytes: number): Promise<LogPage>;
}
