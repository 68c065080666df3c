#!/bin/sh
# Prints libtpu's log of every claim, for as long as the claim has its directory.
trap 'exit 0' TERM

follow() {
  tail -n +1 -F "$1/tpu_driver.INFO" 2>/dev/null &
  while [ -d "$1" ]; do sleep 2; done
  kill $!
}

followed=
while true; do
  present=
  for directory in /tmp/tpu_logs/*/; do
    [ -d "$directory" ] || continue
    present="$present $directory"
    case $followed in
      *"$directory"*) ;;
      *) follow "$directory" & ;;
    esac
  done
  followed=$present
  sleep 2 &
  wait $!
done
