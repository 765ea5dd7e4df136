import { defaultPayloadConverter, inWorkflowContext, type PayloadConverter, workflowInfo } from "@temporalio/workflow";
import { WORKFLOW_TYPE } from "../protocol/signals.js";

/** A session reads a payload that cannot be decoded as nothing. Otherwise one such signal would stop it for good. */
export function forgiving(converter: PayloadConverter): PayloadConverter {
  const fromPayload = <T>(...args: Parameters<PayloadConverter["fromPayload"]>): T => {
    try {
      return converter.fromPayload(...args) as T;
    } catch (error) {
      if (inWorkflowContext() && workflowInfo().workflowType === WORKFLOW_TYPE) return undefined as T;
      throw error;
    }
  };
  return Object.assign(Object.create(converter), { toPayload: converter.toPayload.bind(converter), fromPayload });
}

export const payloadConverter: PayloadConverter = forgiving(defaultPayloadConverter);
