import type { Region } from '../account';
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
  readonly region: Region;
  /** Says who asked, and with which call. */
  readonly asker: string;
}

const SHOWN = 20;

/** Checks each call that a role makes against the policies as they stood then. It never refuses the call itself. */
export class Audit {
  /** The role whose grants should be enough for one of the operator's calls. Without one, that call is not checked. */
  standIn: (call: Call, region: Region) => string | undefined = () => undefined;
  /** How many different questions have been raised. */
  questions = 0;
  private readonly asked = new Set<string>();
  private readonly waiting: Question[] = [];
  private readonly findings = new Set<string>();
  /** A deploy replaces a document and never edits it, so its identity stands for its text. */
  private readonly documentIds = new Map<object | undefined, number>();

  /** To be called as a request arrives in a Region. Returns what to call if its answer is that the object is missing. */
  note(call: Call, cloud: Cloud): (() => void) | undefined {
    const { region } = cloud;
    const roleName = call.principal === OPERATOR ? this.standIn(call, region) : call.principal;
    if (roleName === undefined) return undefined;
    const asker = `${roleName}, calling ${call.service}:${call.action},`;
    try {
      const inventory = inventoryOf(cloud);
      const caller = callerOf(inventory, roleName);
      const questions = needsOf(inventory, call).map((need) => ({ caller, need, region, asker }));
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
    for (const { caller, need, region, asker } of this.waiting.splice(0)) {
      const why = need.onlyIfMissing ? ', so a missing object would be a 403' : '';
      await isAllowed(caller, need, region).then(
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
    const { caller, need, region } = question;
    const documents = [need.resourcePolicy, ...caller.policies].map((document) => this.idOf(document));
    const key = JSON.stringify([
      caller.roleArn,
      region,
      documents,
      need.action,
      need.resource,
      withoutEtag(need.context),
    ]);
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

function inventoryOf(cloud: Cloud): Inventory {
  return {
    region: cloud.region,
    resourcesOfType: (type) => cloud.resourcesOfType(type),
    defaultEbsKey: () => cloud.readings.defaultEbsKey,
    stackId: (nameOrId) => cloud.cloudFormation.find(nameOrId)?.id,
    instanceTags: (instanceId) => cloud.compute.instances.get(instanceId)?.tags,
  };
}

/** No policy can name an ETag, so only that there is one tells two questions apart. */
function withoutEtag(context: Need['context'] = {}): object {
  return { ...context, 's3:if-match': 's3:if-match' in context };
}
