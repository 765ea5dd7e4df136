/** Tells the test's probe what a tool in a worker process has done, and waits if the test holds it. */
export async function report(name: string, data: object = {}) {
  await fetch(process.env.EVERLOOP_TEST_PROBE as string, { method: "POST", body: JSON.stringify({ name, data }) });
}
