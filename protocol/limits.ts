export const LIMITS = {
  /** A message, an image, a tool result, or one message of a history edit. */
  contentBytes: 32 * 1024 * 1024,
  /** A page of messages, turns, steps or events ends with the item that brings it to this size. */
  pageBytes: 32 * 1024 * 1024,
  /** What `getHistory()` and `steps()` return at once. More is read in pages. */
  wholeReadBytes: 128 * 1024 * 1024,
  /** The images and files in one request to a model. The oldest give way. */
  requestAttachmentBytes: 32 * 1024 * 1024,
  /** How long an import may wait for its next lines. */
  draftIdleMs: 60 * 60_000,
  /** Files in one message. */
  files: 100,
  /** The characters in a file's name. */
  fileNameLength: 500,
  /** A workspace as it is now, without its attachments. One file may have `contentBytes`. */
  workspaceFiles: 10_000,
  workspaceBytes: 1024 * 1024 * 1024,
  /** The path of a file in a workspace. */
  pathBytes: 512,
  /** A file that can be edited although it is neither UTF-8 nor UTF-16. */
  legacyEditBytes: 256 * 1024,
  /** What one call writes through `ctx.files`. */
  callFileBytes: 128 * 1024 * 1024,
  /** Text in a signal from a plain Temporal client. It must fit one activity input. */
  inlineBytes: 1536 * 1024,
  /** The secrets of one message, as JSON. */
  secretsBytes: 64 * 1024,
  /** Session, user and message ids. */
  idBytes: 200,
  /** The characters in a session's title, and in a search of titles. */
  titleLength: 1000,
  /** A session's metadata: its keys, and all of it as JSON. */
  metadataKeys: 100,
  metadataBytes: 64 * 1024,
  /** A session's `ttl`, and the other times of retention. */
  shortestRetentionMs: 1000,
  longestRetentionMs: 100 * 365 * 24 * 3600_000,
  /** The rows of one usage report. */
  usageRows: 100_000,
  /** The reply that a call reserves of a budget, when its model has no `max_tokens`. */
  reservedReplyTokens: 8192,
  /** Waiting messages. Their ids must fit one continue-as-new input. */
  queuedMessages: 5000,
  /** A reply or an approval's input in the `state` query. */
  queryPreviewBytes: 2048,
  /** A custom loop's state, and each value that its `ctx` returns. */
  loopValueBytes: 256 * 1024,
  /** All that a custom loop's `ctx` returns within one step. */
  loopJournalBytes: 1024 * 1024,
  /** Reading the text of one PDF, HTML or text file. */
  documentMs: 60_000,
  documentHeapMb: 512,
  /** A file in the knowledge tool's folder. */
  knowledgeFileBytes: 20 * 1024 * 1024,
  /** An MCP tool's input schema: its nesting, and the branches and references at its root. */
  mcpSchemaDepth: 64,
  mcpSchemaBranches: 1000,
  /** Connections that a worker keeps to one MCP server, when its headers differ between users. */
  mcpConnections: 200,
  /** The characters in a memory entry and in its metadata as JSON, and the turns that one call adds. */
  memoryContentLength: 1_000_000,
  memoryMetadataLength: 65_536,
  memoryTurnsPerCall: 100_000,
  /** The start of an entry that is found by meaning. A token has at least one byte, and OpenAI's models take 8,192. */
  embeddedBytes: 8000,
  /** The latest calls that rewinds could not undo, of which the model is told. */
  standingEffects: 100,
  /** One attempt of a `compensate`, if its tool's `timeout` is longer. The session waits for it. */
  compensationMs: 300_000,
  feedbackCommentLength: 20_000,
  /** Asking a model for the facts in one turn, with its retries. */
  extractionMs: 600_000,
  /** System messages of a history that stay word for word beside its summary. */
  keptSystemMessages: 100,
  /** The newest results of tools with `keepResult` that stay beside the summary. */
  keptResults: 100,
  /** The tools in one request, which is OpenAI's limit. More are put behind tool search. */
  listedTools: 128,
  /** A skill's name and description, in characters. Published ones pass the format's own 64 and 1,024. */
  skillNameLength: 200,
  skillDescriptionLength: 8000,
  skillFileBytes: 20 * 1024 * 1024,
  /** After so many calls with the same arguments and result, the model is told that it repeats itself. */
  identicalCalls: 3,
  /** A message's schema, as JSON. */
  schemaBytes: 1024 * 1024,
  /** Checking one reply against a JSON Schema. */
  schemaCheckMs: 3000,
  schemaCheckHeapMb: 256,
  /** How long a worker waits for the sender's own schema to check a reply. */
  senderCheckMs: 5000,
  /** How long events are kept for a subscriber that no worker has, while other workers run. */
  missingSubscriberMs: 7 * 24 * 3600_000,
  shortestWebhookKeyBytes: 16,
  /** The highest `outbox.concurrency`. */
  outboxConcurrency: 1000,
  /** Calls of one session that run in the background at once. */
  backgroundCalls: 100,
  /** Why an approval was decided so, in characters. */
  reasonLength: 2000,
  /** Tools that one message brings, and the characters of each one's description and schema. */
  frontendTools: 128,
  frontendToolLength: 64 * 1024,
  /** Tool calls in one step. */
  parallelCalls: 256,
  /** One reply of a model: its text, reasoning and arguments together. */
  replyCharacters: 8_000_000,
  /** The stream that carries one reply, and one of its events. */
  replyStreamBytes: 256 * 1024 * 1024,
  replyEventBytes: 32 * 1024 * 1024,
  /** Tool calls in one reply, also those that do not run. */
  replyCalls: 1024,
  /** Blocks of text, reasoning, calls and results in one reply. */
  replyParts: 4096,
  /** Levels of JSON in a call's arguments or a structured reply. */
  replyNesting: 128,
  /** Citations that a turn keeps. */
  turnSources: 500,
  delegationDepth: 3,
  /** The approvals that a workflow holds, of all its calls and delegates together. */
  waitBytes: 512 * 1024,
  /** The default time for a hook, a tools function, a `needsApproval` rule or a schema's refinements. */
  hookMs: 60_000,
  /** All the `ctx.commit` callbacks of one call. */
  commitMs: 10_000,
  /** One `ctx.query` on PostgreSQL. */
  queryMs: 60_000,
  /** Characters of an error that a tool or a hook throws. */
  errorLength: 20_000,
  /** What one attempt reports through `ctx.progress`. */
  progressReports: 20_000,
  progressReportLength: 4000,
  /** One call's uses of each of `ctx.commit`, `ctx.env.set` and `ctx.unschedule`. */
  callWrites: 10_000,
  /** One `ctx.checkpoint` value as JSON, and those that a tool has not awaited. */
  checkpointBytes: 1024 * 1024,
  unsavedCheckpoints: 1000,
  /** One call's uses of `ctx.schedule`. */
  callReminders: 1000,
  /** The schedules into one session, past which its tools can add no repeating reminder. */
  sessionSchedules: 100,
  /** It leaves room in a session's id for the time of a run. */
  scheduleIdBytes: 170,
  scheduleTextLength: 100_000,
  /** A user takes more of a worker's slots, or of a rate limit, until they hold this many times what is free. */
  heldPerFree: 9,
  /** The defaults for an HTTP caller who is confined to a user, and for all other callers together. */
  userRequestsPerMinute: 3000,
  operatorRequestsPerMinute: 120_000,
  /** The messages in one request of `useChat`, and the parts of the one that is read. */
  chatMessages: 100_000,
  chatParts: 50_000,
  /** The requests and event streams that one confined caller has open. */
  openRequests: 500,
} as const;
