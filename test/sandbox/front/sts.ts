import { ACCOUNT, arn } from '../account';
import { OPERATOR, type Principals } from './principals';
import type { QueryApi } from './wire';

/** Answered here, not by moto, so that the keys it hands out are known as a principal. */
export function stsApi(principals: Principals): QueryApi {
  return {
    GetCallerIdentity: (_, principal) => ({
      Account: ACCOUNT,
      UserId: principal,
      Arn: principal === OPERATOR ? arn('iam', `user/${OPERATOR}`) : arn('sts', `assumed-role/${principal}/sandbox`),
    }),

    AssumeRole({ RoleArn, RoleSessionName }, principal) {
      const role: string = RoleArn.split('/').at(-1);
      // The roles of the CDK's bootstrap are only the way in which the operator deploys.
      const keys = principals.issue(role.startsWith('cdk-hnb659fds-') ? principal : role);
      return {
        AssumedRoleUser: { Arn: arn('sts', `assumed-role/${role}/${RoleSessionName}`), AssumedRoleId: role },
        Credentials: {
          AccessKeyId: keys.accessKeyId,
          SecretAccessKey: keys.secretAccessKey,
          SessionToken: keys.sessionToken,
          Expiration: new Date(Date.now() + 3_600_000),
        },
      };
    },
  };
}
