import { randomUUID } from 'node:crypto';
import { Unmodelled } from '../errors';
import type { ResourceTypes } from './type';
import { parseDuration, waitForSignals } from './waiting';

export const waitConditionTypes: ResourceTypes = {
  'AWS::CloudFormation::WaitCondition': {
    properties: 'Handle Timeout Count',
    policies: { CreationPolicy: ['ResourceSignal'] },
    async create(context) {
      const { stack, resource, properties } = context;
      const { ResourceSignal } = context.policy('CreationPolicy');
      if (!ResourceSignal || properties.Handle) throw new Unmodelled('a wait condition that waits on a handle');
      const count = Number(ResourceSignal.Count ?? 1);
      const timeoutMs = parseDuration('Timeout', ResourceSignal.Timeout ?? 'PT5M', 12);
      const timeoutMessage = `Failed to receive ${count} resource signal(s) within the specified duration`;
      resource.physicalId = `${stack.id}/${resource.logicalId}/${randomUUID()}`;
      if (count > 0) await waitForSignals(context, { count, timeoutMs, timeoutMessage });
      return { physicalId: resource.physicalId };
    },
    update({ rollingBack }) {
      if (!rollingBack) throw new Error('Update to resource type AWS::CloudFormation::WaitCondition is not supported');
    },
  },

  'AWS::CloudFormation::WaitConditionHandle': {
    properties: '',
    create({ cloud }) {
      const receive = () => cloud.problems.note(new Unmodelled('a signal sent to a wait condition handle'));
      return { physicalId: cloud.front.callbackUrl(receive) };
    },
  },
};
