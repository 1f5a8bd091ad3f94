import * as z from 'zod';
import { OperatorRequest } from './operator-request';

/** Short, and renewed while the command runs, so that one that is killed leaves nothing to be acted on later. */
export const REQUEST_LIFE_SECONDS = 120;

const KIND_SHOWN = 40;

const Life = z.object({ lifeSeconds: z.number() });
const Heading = Life.extend({ id: z.string(), kind: z.string() });

/** A request that has not expired. Another release may have written it, so `request` is absent if its kind is unknown. */
export interface LiveRequest extends z.infer<typeof Heading> {
  readonly request?: OperatorRequest;
}

/** Undefined once it has expired, whatever it holds. Throws if it is live and damaged. */
export function liveRequest(text: string, ageSeconds: number): LiveRequest | undefined {
  if (ageSeconds >= lifeOf(text)) return undefined;
  const json: unknown = JSON.parse(text);
  const heading = Heading.parse(json);
  if (OperatorRequest.options.some(({ shape }) => shape.kind.value === heading.kind)) {
    return { ...heading, request: OperatorRequest.parse(json) };
  }
  return { ...heading, kind: heading.kind.slice(0, KIND_SHOWN).replace(/[^\w-]/g, '?') };
}

/** One that cannot say gets the usual life, since an operator may replace the file and may not delete it. */
function lifeOf(text: string): number {
  try {
    return Life.parse(JSON.parse(text)).lifeSeconds;
  } catch {
    return REQUEST_LIFE_SECONDS;
  }
}
