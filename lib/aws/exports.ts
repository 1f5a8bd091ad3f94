import {
  DescribeStacksCommand,
  GetTemplateCommand,
  ListExportsCommand,
  ListImportsCommand,
  type CloudFormationClient,
} from '@aws-sdk/client-cloudformation';
import { stackAddress } from '../model/exports/names';
import { NESTED_STACK } from '../model/exports/scopes';
import { parseTemplate } from '../model/exports/template';
import type { DeployedStack, ImportedExport, RegionExport, Template } from '../model/exports/types';
import { deadline } from './client-config';
import { isRefusal, Stacks, type StackResource } from './stacks';

/** Leaves time to back off: one `ListImports` call for each export soon meets CloudFormation's rate limit. */
const CALL_DEADLINE_MS = 60_000;

/** One Region's exports, and who imports them. It only reads. */
export class Exports {
  private readonly stacks: Stacks;
  private listing?: Promise<Map<string, RegionExport>>;

  constructor(private readonly client: CloudFormationClient) {
    this.stacks = new Stacks(client);
  }

  region(): Promise<string> {
    return this.client.config.region();
  }

  /** Every export in the Region, by name. Listed once, since the API cannot filter by stack. */
  all(): Promise<Map<string, RegionExport>> {
    return (this.listing ??= this.list());
  }

  async importers(name: string): Promise<string[]> {
    const importers = new Set<string>();
    let token: string | undefined;
    try {
      do {
        const command = new ListImportsCommand({ ExportName: name, NextToken: token });
        const page = await this.client.send(command, deadline(CALL_DEADLINE_MS));
        page.Imports?.forEach((importer) => importers.add(importer));
        token = page.NextToken;
      } while (token);
    } catch (cause) {
      if (isRefusal(cause, /is not imported by any stack/)) return [];
      throw new Error(`Cannot tell which stacks import ${name}`, { cause });
    }
    return [...importers].sort();
  }

  /** Undefined if there is no such stack. Its template is read if an export is imported, or if asked for. */
  async deployed(nameOrId: string, needsTemplate = false): Promise<DeployedStack | undefined> {
    const summary = await this.stacks.find(nameOrId);
    if (!summary || summary.status === 'DELETE_COMPLETE') return undefined;
    const { id: stackId, status } = summary;
    const described = await this.client.send(new DescribeStacksCommand({ StackName: stackId }), deadline());
    const { Outputs = [], Parameters = [] } = described.Stacks?.[0] ?? {};
    const regionExports = await this.all();
    const resources = status === 'REVIEW_IN_PROGRESS' ? [] : await this.stacks.resources(stackId);
    const nestedUnder = await this.nestedStacks(resources);

    const imported: ImportedExport[] = [];
    for (const { name, value, stackId: exporter } of regionExports.values()) {
      const logicalId = nestedUnder.get(exporter);
      if (exporter !== stackId && !logicalId) continue;
      const importedBy = await this.importers(name);
      if (importedBy.length === 0) continue;
      const outputKey = Outputs.find(({ ExportName }) => ExportName === name)?.OutputKey;
      const nested = logicalId ? { stackName: stackAddress(exporter).name, logicalId } : undefined;
      imported.push({ name, value, outputKey, importedBy, nested });
    }
    return {
      stackId,
      status,
      template: imported.length > 0 || (needsTemplate && resources.length > 0) ? await this.template(stackId) : {},
      parameters: new Map(Parameters.map((each) => [each.ParameterKey ?? '', each.ParameterValue ?? ''])),
      physicalIds: new Map(
        resources.flatMap(({ logicalId, physicalId }) => (physicalId ? [[logicalId, physicalId]] : [])),
      ),
      imported,
      regionExports,
    };
  }

  private async list(): Promise<Map<string, RegionExport>> {
    const exports = new Map<string, RegionExport>();
    let token: string | undefined;
    do {
      const page = await this.client.send(new ListExportsCommand({ NextToken: token }), deadline(CALL_DEADLINE_MS));
      for (const { Name: name = '', Value: value = '', ExportingStackId: stackId = '' } of page.Exports ?? []) {
        exports.set(name, { name, value, stackId });
      }
      token = page.NextToken;
    } while (token);
    return exports;
  }

  private async template(stackId: string): Promise<Template> {
    const command = new GetTemplateCommand({ StackName: stackId, TemplateStage: 'Original' });
    const { TemplateBody = '' } = await this.client.send(command, deadline(CALL_DEADLINE_MS));
    try {
      return parseTemplate(TemplateBody, stackId);
    } catch {
      // CloudFormation took it and nobody can edit it now. With nothing to compare, its resources count as unknown.
      return {};
    }
  }

  /** The id of each nested stack at any depth, and the logical id of the one among `resources` that leads to it. */
  private async nestedStacks(resources: readonly StackResource[]): Promise<Map<string, string>> {
    const found = new Map<string, string>();
    for (const { type, logicalId, physicalId } of resources) {
      if (type !== NESTED_STACK || !physicalId) continue;
      const deeper = await this.nestedStacks(await this.stacks.resources(physicalId));
      for (const stackId of [physicalId, ...deeper.keys()]) found.set(stackId, logicalId);
    }
    return found;
  }
}
