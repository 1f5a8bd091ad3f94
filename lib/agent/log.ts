export type Level = 'info' | 'warn' | 'error';

const REMIND_AFTER_MS = 60_000;

/** Writes one JSON object a line. */
export class Log {
  private readonly latest = new Map<string, { message: string; sinceMs: number; loggedAtMs: number }>();

  constructor(private readonly member: string) {}

  write(level: Level, message: string, fields: object = {}): void {
    console.log(JSON.stringify({ time: new Date().toISOString(), level, member: this.member, message, ...fields }));
  }

  /** For something that holds for a while: logs it when it changes, then once a minute with how long it has held. */
  ongoing(topic: string, level: Level, message: string, { remind = true } = {}): void {
    const now = performance.now();
    const latest = this.latest.get(topic);
    if (latest?.message !== message) {
      this.latest.set(topic, { message, sinceMs: now, loggedAtMs: now });
      this.write(level, message, { topic });
    } else if (remind && now - latest.loggedAtMs >= REMIND_AFTER_MS) {
      latest.loggedAtMs = now;
      this.write(level, message, { topic, forSeconds: Math.round((now - latest.sinceMs) / 1000) });
    }
  }
}
