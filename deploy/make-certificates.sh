#!/bin/sh
# Write a private authority and one certificate, good for a year, for all members of a cluster.
#
#   make-certificates.sh NEW_FOLDER
set -eu
umask 077
mkdir "${1:?name a new folder}"
cd "$1"

new_certificate() {
    openssl req -x509 -days 365 -noenc -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 "$@"
}
new_certificate -subj /CN=altgrid-authority -keyout ca-key.pem -out ca.pem \
    -addext keyUsage=critical,keyCertSign
new_certificate -subj /CN=altgrid -keyout key.pem -out certificate.pem \
    -addext basicConstraints=CA:FALSE -CA ca.pem -CAkey ca-key.pem
rm ca-key.pem  # Nobody can now add a member.
