#!/bin/bash
# start.sh USER TOOLS: as root in the lab's namespaces, set up its machine and start its servers.
# They all end with the pid namespace.
set -euo pipefail
user=$1 tools=$2 address=198.51.100.11

# Routed to lo and not assigned to it, or the client's proxy would refuse it as local.
ip route add local $address dev lo src 127.0.0.1
names=$(ls /run/lab/www)
{ echo 127.0.0.1 localhost; printf "$address %s\n" $names; } > /etc/hosts
echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
# ssh takes the home directory from here, not from HOME.
sed -i -E "s|^($user(:[^:]*){4}):[^:]*|\1:/home/dev|" /etc/passwd
cp -r --remove-destination /run/lab/etc/. /etc/

install -d -o "$user" /run/services /run/postgresql
cd /run/services
# uv accepts no certificate that is its own authority.
new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -noenc)
"${new[@]}" -subj /CN=authority -addext keyUsage=keyCertSign -keyout ca.key -out ca.pem 2> openssl.log
"${new[@]}" -subj /CN=origin -CA ca.pem -CAkey ca.key -keyout key.pem -out cert.pem \
  -addext basicConstraints=CA:FALSE -addext "subjectAltName=$(printf 'DNS:%s\n' $names | paste -sd,)" 2> openssl.log
cp --remove-destination ca.pem /etc/ssl/certs/ca-certificates.crt
chown "$user" key.pem

bash /run/lab/inside/as-user.sh "$user" "bash /run/lab/inside/services.sh $address $tools" \
  > /run/lab/services.log 2>&1 || { cat /run/lab/services.log >&2; exit 1; }
