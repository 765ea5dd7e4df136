// CommonJS, because Temporal loads a failure converter with `require`.
import common = require("@temporalio/common");

/** Moves a failure's message and stack into a payload, where encryption reaches them. */
export = { failureConverter: new common.DefaultFailureConverter({ encodeCommonAttributes: true }) };
