const { defaultPayloadConverter } = require("@temporalio/common");

// A converter of the user's own, which shows that it was used.
exports.payloadConverter = {
  toPayload: (value) =>
    defaultPayloadConverter.toPayload(typeof value === "string" ? value.replace("costs", "is") : value),
  fromPayload: (payload) => defaultPayloadConverter.fromPayload(payload),
};
