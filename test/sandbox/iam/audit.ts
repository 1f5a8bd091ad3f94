import type { Cloud } from '../cloud';
import { messageOf } from '../errors';
import type { Call } from '../front/front';
import { OPERATOR } from '../front/principals';
import { callerOf } from '../resources/iam';
import { isAllowed, type Caller } from './evaluate';
import type { Inventory, Need } from './inventory';
import { needsOf } from './needs';

interface Question {
  readonly caller: Caller;
  readonly need: Need;
  /** Says who asked, and with which call. */
  readonly asker: string;
}

const SHOWN = 20;

/** Checks each call that a role makes against the policies as they stood then. It never refuses the call itself. */
export class Audit {
  /** The role whose grants should be enough for one of the operator's calls. Without one, that call is not checked. */
  standIn: (call: Call) => string | undefined = () => undefined;
  /** How many different questions have been raised. */
  questions = 0;
  private readonly inventory: Inventory;
  private readonly asked = new Set<string>();
  private readonly waiting: Question[] = [];
  private readonly findings = new Set<string>();
  /** A deploy replaces a document and never edits it, so its identity stands for its text. */
  private readonly documentIds = new Map<object | undefined, number>();

  constructor(private readonly cloud: Cloud) {
    this.inventory = {
      resourcesOfType: (type) => cloud.resourcesOfType(type),
      defaultEbsKey: () => cloud.readings.defaultEbsKey,
      stackId: (nameOrId) => cloud.cloudFormation.find(nameOrId)?.id,
      instanceTags: (instanceId) => cloud.compute.instances.get(instanceId)?.tags,
    };
  }

  /** To be called as a request arrives. Returns what to call if its answer is that the object is missing. */
  note(call: Call): (() => void) | undefined {
    const roleName = call.principal === OPERATOR ? this.standIn(call) : call.principal;
    if (roleName === undefined) return undefined;
    const asker = `${roleName}, calling ${call.service}:${call.action},`;
    try {
      const caller = callerOf(this.inventory, roleName);
      const questions = needsOf(this.inventory, call).map((need) => ({ caller, need, asker }));
      const raise = (ifMissing: boolean): void =>
        questions.filter(({ need }) => !!need.onlyIfMissing === ifMissing).forEach((one) => this.raise(one));
      raise(false);
      return () => raise(true);
    } catch (error) {
      this.findings.add(`${asker} cannot be checked: ${messageOf(error)}`);
      return undefined;
    }
  }

  /** What IAM would have refused, and what could not be checked, since this was last called. */
  async takeFindings(): Promise<string[]> {
    for (const { caller, need, asker } of this.waiting.splice(0)) {
      const why = need.onlyIfMissing ? ', so a missing object would be a 403' : '';
      await isAllowed(caller, need).then(
        (allowed) => allowed || this.findings.add(`${asker} is denied ${need.action} on ${need.resource}${why}`),
        (error) => this.findings.add(`${asker} cannot be checked for ${need.action}: ${messageOf(error)}`),
      );
    }
    const findings = [...this.findings];
    this.findings.clear();
    return findings;
  }

  async throwIfAnyDenied(): Promise<void> {
    const findings = await this.takeFindings();
    const more = findings.length > SHOWN ? [`and ${findings.length - SHOWN} more`] : [];
    if (findings.length > 0) throw new Error(['IAM would refuse:', ...findings.slice(0, SHOWN), ...more].join('\n'));
  }

  private raise(question: Question): void {
    const { caller, need } = question;
    const documents = [need.resourcePolicy, ...caller.policies].map((document) => this.idOf(document));
    const key = JSON.stringify([caller.roleArn, documents, need.action, need.resource, withoutEtag(need.context)]);
    if (this.asked.has(key)) return;
    this.asked.add(key);
    this.questions++;
    this.waiting.push(question);
  }

  private idOf(document: object | undefined): number {
    if (!this.documentIds.has(document)) this.documentIds.set(document, this.documentIds.size);
    return this.documentIds.get(document)!;
  }
}

/** No policy can name an ETag, so only that there is one tells two questions apart. */
function withoutEtag(context: Need['context'] = {}): object {
  return { ...context, 's3:if-match': 's3:if-match' in context };
}
