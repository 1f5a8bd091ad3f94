import { Stack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

/** The stack that is deployed, of which any nested ones are parts. */
export function outermostStack(construct: Construct): Stack {
  const stack = Stack.of(construct);
  return stack.nestedStackParent ? outermostStack(stack.nestedStackParent) : stack;
}
