// Reads what render.py and packing.py wrote.

function inflate(text, format) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream(format)));
}

// Sizes need more than the 32 bits of JavaScript's shifts, so this multiplies.
async function unpack(text) {
  const bytes = new Uint8Array(await inflate(text, "deflate").arrayBuffer());
  let count = 0;
  for (let i = 0; i < bytes.length; i++) count += bytes[i] < 0x80;
  const numbers = new Float64Array(count);
  for (let i = 0, next = 0; next < count; next++) {
    const isNegative = bytes[i] & 1;
    let value = (bytes[i] & 0x7f) >> 1;
    for (let scale = 0x40; bytes[i++] >= 0x80; scale *= 0x80) value += (bytes[i] & 0x7f) * scale;
    numbers[next] = isNegative ? -value - 1 : value;
  }
  return numbers;
}

// The sum of everything before each position, and last the sum of all.
function runningSums(values) {
  const sums = new Float64Array(values.length + 1);
  for (let i = 0; i < values.length; i++) sums[i + 1] = sums[i] + values[i];
  return sums;
}

const unpackSteps = async (text) => runningSums(await unpack(text)).subarray(1);
