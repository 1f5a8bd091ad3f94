import type { KeyName, Selection } from '../history/selection';
import type { PastKey } from './keys';
import type { PresentKey } from './messages';

export interface RevertTerms {
  readonly selection: Selection;
  /** The selected keys at the moment. */
  readonly past: ReadonlyMap<KeyName, PastKey>;
  /** Those now, and whatever else was asked about. */
  readonly present: ReadonlyMap<KeyName, PresentKey>;
  readonly liveLeases: ReadonlySet<string>;
  readonly overwrite: boolean;
  /** No write after this revision is undone. `names` are the selected keys that it had. */
  readonly upTo?: { readonly revision: number; readonly names: ReadonlySet<KeyName> };
}
