import { type PackedVector, SIGNATURE_BITS } from "../prisma/memory/vectors.js";

const ROTATION_ROUNDS = 2;

/** The Walsh–Hadamard transform, in place. The length is a power of two. */
function mix(values: Float64Array): void {
  for (let span = 1; span < values.length; span *= 2) {
    for (let start = 0; start < values.length; start += 2 * span) {
      for (let i = start; i < start + span; i++) {
        const a = values[i] ?? 0;
        const b = values[i + span] ?? 0;
        values[i] = a + b;
        values[i + span] = a - b;
      }
    }
  }
}

/**
 * The signs of the vector after a fixed random rotation. The share of bits in which two signatures differ estimates
 * the angle between their vectors, for sparse and short vectors too. Stored signatures depend on every number here.
 */
function signatureOf(vector: ArrayLike<number>): Uint8Array {
  const values = new Float64Array(Math.max(SIGNATURE_BITS, 2 ** Math.ceil(Math.log2(vector.length))));
  values.set(vector);
  let random = 0x2545f491;
  for (let round = 0; round < ROTATION_ROUNDS; round++) {
    for (let i = 0; i < values.length; i++) {
      random ^= random << 13;
      random ^= random >>> 17;
      random ^= random << 5;
      if (random < 0) values[i] = -(values[i] ?? 0);
    }
    mix(values);
  }
  const signature = new Uint8Array(SIGNATURE_BITS / 8);
  for (let i = 0; i < SIGNATURE_BITS; i++) {
    if ((values[i] ?? 0) > 0) signature[i >> 3] = (signature[i >> 3] ?? 0) | (1 << (i & 7));
  }
  return signature;
}

/**
 * One signature for all passages of an entry. A byte for each dimension moves a cosine only in its third decimal.
 * The passages are stored equally long, so that their sum stands for the whole entry.
 */
export function packVectors(passages: number[][]): PackedVector {
  const dimensions = passages[0]?.length ?? 0;
  const values = new Float64Array(passages.length * dimensions);
  const sum = new Float64Array(dimensions);
  for (const [index, passage] of passages.entries()) {
    const length = Math.hypot(...passage) || 1;
    for (let i = 0; i < dimensions; i++) {
      const value = (passage[i] ?? 0) / length;
      values[index * dimensions + i] = value;
      sum[i] = (sum[i] ?? 0) + value;
    }
  }
  const largest = values.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;
  return {
    vector: new Int8Array(values.map((value) => Math.round((127 * value) / largest))),
    signature: signatureOf(sum),
  };
}

/** The mean of two cosines: with the entry's nearest passage, which finds an aside, and with the entry as a whole. */
export function similarity(query: Int8Array, passages: Int8Array): number {
  const dimensions = query.length;
  const count = passages.length / dimensions;
  // A search runs this over a million numbers, so it is one pass in integers.
  const products = new Int32Array(count);
  let querySquares = 0;
  let passageSquares = 0;
  let sumSquares = 0;
  for (let i = 0; i < dimensions; i++) {
    const x = query[i] as number;
    let sum = 0;
    for (let passage = 0, at = i; passage < count; passage++, at += dimensions) {
      const y = passages[at] as number;
      products[passage] = (products[passage] as number) + x * y;
      passageSquares += y * y;
      sum += y;
    }
    querySquares += x * x;
    sumSquares += sum * sum;
  }
  if (querySquares === 0 || sumSquares === 0) return 0;
  const nearest = Math.max(...products) / Math.sqrt(passageSquares / count);
  const whole = products.reduce((total, product) => total + product) / Math.sqrt(sumSquares);
  return (nearest + whole) / 2 / Math.sqrt(querySquares);
}
