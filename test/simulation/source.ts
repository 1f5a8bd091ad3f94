import { EMPTY_HISTORY } from './history';

export const SOURCE_ID = 'source';

/** The etcd that a live copy follows. It is always there. */
export class Source {
  history = EMPTY_HISTORY;
  /** No watch can begin before this revision. */
  compacted = 0;
  /** It takes no write while it has one. */
  readonly fences = new Set<string>();
}
