/** Arguments for Node: a program that starts a `child`, both deaf to SIGTERM. It prints both pids, then runs `then`. */
export function stubbornFamily(then = "") {
  // Each ends by itself in the end, so that a failed test leaves nothing behind.
  const stubborn = "process.on('SIGTERM', () => {}); setTimeout(() => {}, 150_000);";
  const child = JSON.stringify(`${stubborn} console.log(process.ppid, process.pid); process.send('up')`);
  const start = `require('child_process').spawn(process.execPath, ['-e', ${child}], { stdio: [0, 1, 2, 'ipc'] })`;
  return ["-e", `${stubborn} const child = ${start}.on('message', () => { ${then} })`];
}
