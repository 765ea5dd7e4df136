// A message as the model can read it: its texts, and the text of its files.
import type { Attachment } from "../../conversation/message.js";
import {
  type PackedContent,
  type Passage,
  packedPartsOf,
  packPart,
  passageOf,
} from "../../prisma/store/packed-content.js";
import type { TurnScope } from "../step/turn-scope.js";
import { type PromptAttachment, toPromptAttachment } from "./attachments.js";
import { readFileText } from "./file-text.js";

/** One part of a message. */
export interface Piece {
  attachment?: PromptAttachment;
  text?: Passage;
  /** Where `text` starts among the message's texts, which a line break separates. */
  offset: number;
  pages?: number;
  /** Why a file has no `text`. */
  reason?: string;
}

export async function readPieces(scope: TurnScope, content: PackedContent | null): Promise<Piece[]> {
  const pieces: Piece[] = [];
  let offset = 0;
  // Rows of 0.1.0 and a turn's context have their files inline.
  for (const packed of packedPartsOf(content).map((part) => (part.type === "text" ? part : packPart(part)))) {
    const text = passageOf(packed);
    const attachment = text === undefined ? toPromptAttachment(packed as Attachment) : undefined;
    const file = attachment?.type === "file" && (await readFileText(scope, attachment.blob ?? attachment));
    const piece: Piece = { attachment, text, offset, ...file };
    pieces.push(piece);
    if (piece.text !== undefined) offset += piece.text.length + 1;
  }
  return pieces;
}
