# shellcheck shell=bash
_polydra() {
  local program candidates words=("${COMP_WORDS[@]:1:COMP_CWORD}")
  program=$(realpath -q "$(type -P "${COMP_WORDS[0]}")") || return
  [[ ${words[-1]} != = ]] || words+=("")
  if candidates=$("${program%/*}/../libexec/polydra/complete" "$program" "${words[@]}"); then
    mapfile -t COMPREPLY < <(printf %s "$candidates" | cut -f1)
  else
    compopt -o default
  fi
}
complete -F _polydra polydra
