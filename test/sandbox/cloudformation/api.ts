import type { Cloud } from '../cloud';
import { validationError } from '../errors';
import type { QueryApi } from '../front/wire';
import type { ChangeSet } from './service';
import type { Resource, Stack, StackEvent } from './stack';

const PAGE_SIZE = 100;
const NO_CHANGES =
  "The submitted information didn't contain changes. Submit different information to create a change set.";

export function cloudFormationApi(cloud: Cloud): QueryApi {
  const service = cloud.cloudFormation;
  return {
    CreateStack: async (input) => ({ StackId: (await service.createStack(input)).id }),
    UpdateStack: async (input) => ({ StackId: (await service.updateStack(input)).id }),
    DeleteStack: ({ StackName, RetainResources }) => service.deleteStack(StackName, RetainResources || []),

    CancelUpdateStack({ StackName }) {
      const stack = service.stack(StackName);
      if (stack.status !== 'UPDATE_IN_PROGRESS') {
        throw validationError('CancelUpdateStack cannot be called from current stack status');
      }
      stack.operation?.cancel();
    },

    ContinueUpdateRollback({ StackName, ResourcesToSkip }) {
      const stack = service.stack(StackName);
      const skipped: string[] = ResourcesToSkip || [];
      if (stack.status !== 'UPDATE_ROLLBACK_FAILED') {
        throw validationError('ContinueUpdateRollback cannot be called from current stack status');
      }
      if (skipped.some((logicalId) => stack.resources.get(logicalId)?.status !== 'UPDATE_FAILED')) {
        throw validationError('Only the resources in UPDATE_FAILED state can be skipped');
      }
      stack.operation?.continueRollback(skipped);
    },

    UpdateTerminationProtection({ StackName, EnableTerminationProtection }) {
      const stack = service.stack(StackName);
      stack.terminationProtection = EnableTerminationProtection === 'true';
      return { StackId: stack.id };
    },

    SignalResource({ StackName, LogicalResourceId, UniqueId = '', Status }) {
      const signal = { uniqueId: UniqueId, status: Status };
      service.stack(StackName).signals.receive(LogicalResourceId, signal, cloud.readings.earlySignals);
    },

    async CreateChangeSet(input) {
      const { id, stack } = await service.createChangeSet(input);
      return { Id: id, StackId: stack.id };
    },
    DescribeChangeSet: ({ ChangeSetName, StackName }) => describeChangeSet(service.changeSet(ChangeSetName, StackName)),
    ListChangeSets: ({ StackName }) => ({
      Summaries: service.changeSetsOf(service.stack(StackName)).map(describeChangeSet),
    }),
    ExecuteChangeSet: (input) => service.executeChangeSet(input),
    DeleteChangeSet: ({ ChangeSetName, StackName }) => service.deleteChangeSet(ChangeSetName, StackName),

    DescribeStacks({ StackName }) {
      const existing = service.stacks.filter(({ status }) => status !== 'DELETE_COMPLETE');
      return { Stacks: (StackName ? [service.stack(StackName)] : existing).map(describeStack) };
    },

    ListStacks({ StackStatusFilter, NextToken }) {
      const stacks = service.stacks.filter(({ status }) => !StackStatusFilter || StackStatusFilter.includes(status));
      return page('StackSummaries', stacks.map(describeStack), NextToken);
    },

    DescribeStackEvents({ StackName, NextToken }) {
      const stack = service.stack(StackName);
      // Counted from the oldest event, so that new ones do not shift the pages.
      const end = Number(NextToken ?? stack.events.length);
      const start = Math.max(0, end - PAGE_SIZE);
      const events = stack.events.slice(start, end).reverse();
      return { StackEvents: events.map((event) => describeEvent(stack, event)), NextToken: start || undefined };
    },

    // The CLI asks for the findings of validation before deployment, of which there are none here.
    DescribeEvents: () => ({ OperationEvents: [] }),

    DescribeStackResource({ StackName, LogicalResourceId }) {
      const stack = service.stack(StackName);
      const resource = stack.resources.get(LogicalResourceId);
      if (!resource) throw validationError(`Resource ${LogicalResourceId} does not exist for stack ${StackName}`);
      const Metadata = JSON.stringify(resource.metadata);
      return { StackResourceDetail: { ...identify(stack), ...describeResource(resource), Metadata } };
    },

    DescribeStackResources({ StackName, LogicalResourceId }) {
      const stack = service.stack(StackName);
      const matching = [...stack.resources.values()].filter(
        (one) => !LogicalResourceId || one.logicalId === LogicalResourceId,
      );
      const describe = (resource: Resource) => ({
        ...identify(stack),
        ...describeSubject(resource),
        Timestamp: resource.updatedAt,
      });
      return { StackResources: matching.slice(0, PAGE_SIZE).map(describe) };
    },

    ListStackResources({ StackName, NextToken }) {
      const resources = [...service.stack(StackName).resources.values()];
      return page('StackResourceSummaries', resources.map(describeResource), NextToken);
    },

    GetTemplate({ StackName, ChangeSetName }) {
      const { deployment } = ChangeSetName ? service.changeSet(ChangeSetName, StackName) : service.stack(StackName);
      return { TemplateBody: deployment?.input.body ?? '' };
    },

    ListExports({ NextToken }) {
      const exports = service.exports.list();
      const described = exports.map(({ name, value, stack }) => ({
        Name: name,
        Value: value,
        ExportingStackId: stack.id,
      }));
      return page('Exports', described, NextToken);
    },

    ListImports({ ExportName, NextToken }) {
      const importers = service.exports.importers(ExportName);
      if (importers.length === 0) throw validationError(`Export '${ExportName}' is not imported by any stack.`);
      return page('Imports', importers, NextToken);
    },
  };
}

function page(field: string, items: readonly unknown[], token = '0'): object {
  const end = Number(token) + PAGE_SIZE;
  return { [field]: items.slice(Number(token), end), NextToken: end < items.length ? end : undefined };
}

function identify({ id, name }: Stack): object {
  return { StackId: id, StackName: name };
}

function describeStack(stack: Stack): object {
  return {
    ...identify(stack),
    StackStatus: stack.status,
    StackStatusReason: stack.reason,
    Description: stack.deployment?.input.template.Description,
    CreationTime: stack.createdAt,
    LastUpdatedTime: stack.updatedAt,
    DisableRollback: false,
    EnableTerminationProtection: stack.terminationProtection,
    NotificationARNs: [],
    Parameters: stack.deployment?.input.parameters,
    Tags: stack.deployment?.input.tags,
    Outputs: stack.outputs.map(({ key, value, description, exportName }) => ({
      OutputKey: key,
      OutputValue: value,
      Description: description,
      ExportName: exportName,
    })),
  };
}

function describeChangeSet({ id, name, description, createdAt, stack, deployment, plan, executed }: ChangeSet): object {
  return {
    ...identify(stack),
    ChangeSetId: id,
    ChangeSetName: name,
    Description: description,
    CreationTime: createdAt,
    Status: plan.isEmpty ? 'FAILED' : 'CREATE_COMPLETE',
    StatusReason: plan.isEmpty ? NO_CHANGES : undefined,
    ExecutionStatus: plan.isEmpty ? 'UNAVAILABLE' : executed ? executionStatus(stack) : 'AVAILABLE',
    Parameters: deployment.input.parameters,
    Changes: plan.changes.map((change) => ({ Type: 'Resource', ResourceChange: change })),
  };
}

function executionStatus({ status }: Stack): string {
  if (status.includes('ROLLBACK')) return 'EXECUTE_FAILED';
  return status.endsWith('IN_PROGRESS') ? 'EXECUTE_IN_PROGRESS' : 'EXECUTE_COMPLETE';
}

function describeSubject({ logicalId, physicalId, type, status, reason }: Resource | StackEvent): object {
  return {
    LogicalResourceId: logicalId,
    PhysicalResourceId: physicalId,
    ResourceType: type,
    ResourceStatus: status,
    ResourceStatusReason: reason,
  };
}

function describeResource(resource: Resource): object {
  return { ...describeSubject(resource), LastUpdatedTimestamp: resource.updatedAt };
}

function describeEvent(stack: Stack, event: StackEvent): object {
  const { id, operationId, time } = event;
  return { ...identify(stack), ...describeSubject(event), EventId: id, OperationId: operationId, Timestamp: time };
}
