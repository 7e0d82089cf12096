// With NODE_USE_ENV_PROXY, Node 22 warns in every process that its proxy support is experimental.
// The option that drops one warning would keep an older Node from starting.
for (const listener of process.listeners('warning')) {
  process.off('warning', listener)
  process.on('warning', (warning) => warning.code === 'UNDICI-EHPA' || listener(warning))
}
