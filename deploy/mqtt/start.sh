#!/bin/sh
# start.sh PORT ADDRESS: runs Mosquitto with the one user `gvf`. Whoever can publish there teaches the horde.
set -eu
: "${GVF_MQTT_PASSWORD:?set it in .env}"
umask 077
cd "$(mktemp -d)"
printf 'gvf:%s\n' "$GVF_MQTT_PASSWORD" > passwords
mosquitto_passwd -U passwords
printf 'listener %s %s\npassword_file %s/passwords\nuser %s\n' "$1" "$2" "$PWD" "$(id -un)" > mosquitto.conf
exec mosquitto -c mosquitto.conf
