# Sourced. Reads a list of the backends to simulate, such as tpu,fake.
known_backends=(tpu tt furiosa fake)

choose_backends() {
  local known
  known=$(IFS='|' && echo "${known_backends[*]}")
  if ! [[ $1 =~ ^($known)(,($known))*$ ]]; then
    echo "Cannot simulate '$1'. Name one or more of these, with commas between them: ${known_backends[*]}" >&2
    exit 2
  fi
  chosen_backends=$1
}

is_chosen() { [[ ,$chosen_backends, == *,$1,* ]]; }
