#!/bin/bash
# services.sh ADDRESS TOOLS: as the lab's account, make its keys and repositories and start servers.
set -euo pipefail
address=$1 tools=$2
cd /run/services

chmod go= ~/.ssh ~/.gnupg ~/.netrc
ssh-keygen -q -t ed25519 -N '' -f host-key
ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
cp ~/.ssh/id_ed25519.pub authorized
echo "git.test $(cat host-key.pub)" > ~/.ssh/known_hosts
"$tools/conda/bin/sshd" -f /dev/null -h "$PWD/host-key" -o "ListenAddress=$address" -o PidFile=none \
  -o "AuthorizedKeysFile=$PWD/authorized" -o StrictModes=no -o SetEnv=PATH=/usr/bin
ssh-agent -a "$SSH_AUTH_SOCK"
ssh-add ~/.ssh/id_ed25519
gpg --batch --passphrase '' --quick-generate-key 'Dev <dev@example.test>' ed25519 sign never
gpgconf --kill all

initdb --no-sync --auth=trust --username=postgres database
pg_ctl start --wait -D database -o "-k /run/postgresql -h 127.0.0.1,$address"

/usr/bin/python3 /run/lab/inside/origin.py "$address"
node ~/project/web/server.js 3000 &
curl -sS --retry 20 --retry-connrefused --retry-delay 1 http://localhost:3000/

cd ~/project
git init -q -b main
git add -A
git commit -q -m start
git branch other
git clone -q --bare . /run/services/git/repo.git
git -C /run/services/git/repo.git config http.receivepack true
git remote add origin https://git.test/repo.git
git remote add over-ssh ssh://git.test/run/services/git/repo.git
git fetch -q origin
git branch -q -u origin/main
