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

/** A byte for each dimension is a quarter of the size, and moves a cosine only in its third decimal. */
export function packVector(values: number[]): PackedVector {
  const largest = values.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;
  const vector = new Int8Array(values.map((value) => Math.round((127 * value) / largest)));
  return { vector, signature: signatureOf(values) };
}

export function cosine(a: Int8Array, b: Int8Array): number {
  let product = 0;
  let squaresA = 0;
  let squaresB = 0;
  for (let i = 0; i < a.length; i++) {
    const x = a[i] ?? 0;
    const y = b[i] ?? 0;
    product += x * y;
    squaresA += x * x;
    squaresB += y * y;
  }
  return product === 0 ? 0 : product / Math.sqrt(squaresA * squaresB);
}
