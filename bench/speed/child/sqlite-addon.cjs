// The checkout's SQLite addon is compiled for the checkout's Node. This loads the benchmark's build in its place.
const dlopen = process.dlopen;
process.dlopen = (module, path, ...flags) =>
  dlopen(module, path.endsWith("better_sqlite3.node") ? process.env.BENCH_SQLITE_ADDON : path, ...flags);
