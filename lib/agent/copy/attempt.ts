import { EventEmitter, once } from 'node:events';
import { isFenceRecorded } from '../../model/agent/decide/handover';
import type { Situation } from '../../model/agent/decide/situation';
import { messageOf } from '../../model/errors';
import type { Proof } from '../../model/replication/copy';
import type { RecordedFence } from '../../model/state/record';
import type { Spec } from '../../model/state/spec';
import type { ProofTools } from '../../replication/copy/cutover';
import type { Fences } from './fences';

/** If it is not recorded by then, the side may have moved. Under a fence only its users and roles can. */
const PROOF_LASTS_MS = { unfenced: 3_000, fenced: 10_000 };

export interface AttemptParts {
  readonly fences: Fences;
  /** Asks for a round at once. */
  readonly wake: () => void;
}

/** One try at proving, for one request, that a side may hand over. */
export class Attempt {
  readonly id: string;
  private proof: Proof;
  private provenAtMs = Infinity;
  private wantsFence = false;
  private readonly stopping = new AbortController();
  private readonly events = new EventEmitter<{ recorded: [Spec] }>();

  constructor(
    private readonly fence: RecordedFence,
    private readonly parts: AttemptParts,
    prove: (tools: ProofTools) => Promise<number>,
  ) {
    this.id = fence.id;
    this.proof = { id: this.id, phase: 'beginning' };
    const say = (phase: string): void => this.tell({ phase });
    prove({ signal: this.stopping.signal, say, underFence: (check) => this.underFence(check) }).then(
      (revision) => {
        this.provenAtMs = performance.now();
        this.tell({ phase: 'done', revision });
      },
      (error: unknown) => this.tell({ phase: 'done', failure: messageOf(error) }),
    );
  }

  /** Undefined once the proof is too old to act on. */
  get report(): Proof | undefined {
    const lastsMs = PROOF_LASTS_MS[this.wantsFence ? 'fenced' : 'unfenced'];
    return this.proof.revision !== undefined && performance.now() - this.provenAtMs > lastsMs ? undefined : this.proof;
  }

  consider(situation: Situation): void {
    if (!isFenceRecorded(situation, this.id)) return;
    if (this.wantsFence) return void this.events.emit('recorded', situation.spec);
    // An earlier try raised it, and may have a write to the record on its way. Only the record can settle that.
    this.tell({ phase: 'done', failure: `The member was interrupted while the ${this.fence.on} was fenced.` });
    this.stop();
  }

  stop(): void {
    this.stopping.abort();
  }

  private async underFence(check: (revision: number) => Promise<void>): Promise<number> {
    const { signal } = this.stopping;
    this.wantsFence = true;
    this.tell({ phase: `about to fence the ${this.fence.on}`, wantsFence: true });
    const [spec] = (await once(this.events, 'recorded', { signal })) as [Spec];
    this.tell({ phase: `comparing, with the ${this.fence.on} fenced` });
    return this.parts.fences.raise(spec, this.fence, signal, check);
  }

  private tell(news: Pick<Proof, 'phase' | 'wantsFence' | 'revision' | 'failure'>): void {
    if (this.stopping.signal.aborted) return;
    this.proof = { id: this.id, ...news };
    this.parts.wake();
  }
}
