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

function dot(a: Int8Array, b: Int8Array): number {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += (a[i] ?? 0) * (b[i] ?? 0);
  return sum;
}

/** One signature for the passages of an entry, and a byte a dimension, which moves a cosine in its third decimal. */
export function packVectors(passages: number[][]): PackedVector {
  const dimensions = passages[0]?.length ?? 0;
  const vector = new Int8Array(passages.length * dimensions);
  const sum = new Float64Array(dimensions);
  for (const [index, values] of passages.entries()) {
    const largest = values.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;
    const norm = Math.hypot(...values) || 1;
    for (const [i, value] of values.entries()) {
      vector[index * dimensions + i] = Math.round((127 * value) / largest);
      sum[i] = (sum[i] ?? 0) + value / norm;
    }
  }
  return { vector, signature: signatureOf(sum) };
}

/** The mean of two cosines: with the entry's nearest passage, which finds an aside, and with the entry as a whole. */
export function similarity(query: Int8Array, passages: Int8Array): number {
  const whole = new Float64Array(query.length);
  let [nearest, total] = [-Infinity, 0];
  for (let start = 0; start < passages.length; start += query.length) {
    const passage = passages.subarray(start, start + query.length);
    const scale = 1 / (Math.sqrt(dot(passage, passage)) || 1);
    const product = dot(query, passage) * scale;
    nearest = Math.max(nearest, product);
    total += product;
    for (let i = 0; i < whole.length; i++) whole[i] = (whole[i] ?? 0) + (passage[i] ?? 0) * scale;
  }
  let squares = 0;
  for (let i = 0; i < whole.length; i++) squares += (whole[i] ?? 0) ** 2;
  return (nearest + total / (Math.sqrt(squares) || 1)) / 2 / (Math.sqrt(dot(query, query)) || 1);
}
