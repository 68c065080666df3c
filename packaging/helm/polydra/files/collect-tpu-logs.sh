#!/bin/sh
# Prints libtpu's log of every claim, for as long as the claim has its folder.
trap 'exit 0' TERM

follow() {
  tail -n +1 -F "$1/tpu_driver.INFO" 2>/dev/null &
  while [ -d "$1" ]; do sleep 2; done
  kill $!
}

followed=
while true; do
  present=
  for folder in /tmp/tpu_logs/*/; do
    [ -d "$folder" ] || continue
    present="$present $folder"
    case $followed in
      *"$folder"*) ;;
      *) follow "$folder" & ;;
    esac
  done
  followed=$present
  sleep 2 &
  wait $!
done
