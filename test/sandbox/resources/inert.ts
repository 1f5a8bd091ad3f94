import { randomUUID } from 'node:crypto';
import { arn } from '../account';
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
      const TopicArn = physicalName(context, arn('sns', TopicName));
      return { physicalId: TopicArn, attributes: { TopicName, TopicArn } };
    },
  },

  'AWS::Logs::LogGroup': {
    properties: 'LogGroupName RetentionInDays KmsKeyId LogGroupClass Tags',
    replacedBy: 'LogGroupName',
    create(context) {
      const name = physicalName(context, context.properties.LogGroupName);
      return { physicalId: name, attributes: { Arn: arn('logs', `log-group:${name}:*`) } };
    },
  },
};
