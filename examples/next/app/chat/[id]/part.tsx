import { getToolName, isToolUIPart, type UIMessage } from "ai";

interface Props {
  part: UIMessage["parts"][number];
  onDecide(decision: { id: string; approved: boolean }): void;
}

export function Part({ part, onDecide }: Props) {
  if (part.type === "text") return <p>{part.text}</p>;
  if (part.type === "reasoning") return <p className="aside">{part.text}</p>;
  if (part.type === "file" || part.type === "source-url") {
    const name = part.type === "file" ? (part.filename ?? part.mediaType) : part.title;
    return (
      <p className="aside">
        <a href={part.url} download={part.type === "file" ? name : undefined}>
          {name}
        </a>
      </p>
    );
  }
  if (!isToolUIPart(part)) return null;
  return (
    <p className="aside">
      {getToolName(part)} {JSON.stringify(part.input)}{" "}
      {part.state === "output-available" && `→ ${JSON.stringify(part.output)}`}
      {part.state === "output-error" && part.errorText}
      {part.state === "output-denied" && "Denied"}
      {part.state === "approval-requested" &&
        [true, false].map((approved) => (
          <button key={String(approved)} type="button" onClick={() => onDecide({ id: part.approval.id, approved })}>
            {approved ? "Approve" : "Deny"}
          </button>
        ))}
    </p>
  );
}
