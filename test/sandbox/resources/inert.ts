import { randomUUID } from 'node:crypto';
import { physicalName, type ResourceTypes } from './type';

/** Resources that can be referred to, and do nothing. */
export const inertTypes: ResourceTypes = {
  'AWS::CDK::Metadata': {
    properties: 'Analytics',
    create: () => ({ physicalId: randomUUID() }),
  },

  'AWS::SNS::Topic': {
    properties: 'TopicName DisplayName KmsMasterKeyId Tags',
    replacedBy: 'TopicName',
    create(context) {
      const TopicName = context.properties.TopicName ?? physicalName(context);
      const TopicArn = physicalName(context, context.cloud.arn('sns', TopicName));
      return { physicalId: TopicArn, attributes: { TopicName, TopicArn } };
    },
  },

  'AWS::SNS::TopicPolicy': {
    properties: 'PolicyDocument Topics',
    create: (context) => ({ physicalId: physicalName(context) }),
  },

  'AWS::SNS::Subscription': {
    properties: 'TopicArn Protocol Endpoint',
    replacedBy: 'TopicArn Protocol Endpoint',
    create: ({ properties }) => ({ physicalId: `${properties.TopicArn}:${randomUUID()}` }),
  },
};
