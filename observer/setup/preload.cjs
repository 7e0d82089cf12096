// With NODE_USE_ENV_PROXY, Node 22 warns in every process that its proxy support is experimental.
// The option that drops one warning would keep an older Node from starting.
for (const listener of process.listeners('warning')) {
  process.off('warning', listener)
  process.on('warning', (warning) => warning.code === 'UNDICI-EHPA' || listener(warning))
}

// yarn 1 reads the copy of ~/.npmrc, and then stops at the hidden file itself, which it finds too.
if (process.env.NPM_CONFIG_USERCONFIG && /\/yarn(pkg)?(-[\d.]+)?(\.c?js)?$/.test(process.argv[1])) {
  const fs = require('fs')
  const hidden = `${process.env.HOME}/.npmrc`
  const exists = fs.exists
  fs.exists = (path, answer) =>
    path === hidden ? fs.readFile(path, (error) => answer(!error)) : exists(path, answer)
}
