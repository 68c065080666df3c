# Sourced, to ship programs with the libraries of the Debian system that built them.

loaded_by() { # PROGRAM FILES... Prints one path a line, as the program's dynamic linker finds them.
  local loader file
  loader=$(readelf --string-dump=.interp "$1" | grep -o '/\S*') || return
  for file in "$@"; do
    "${BASH_SOURCE[0]%/*}/on-target" "$loader" --list "$file" | grep -oP '/\S+(?= \(0x)' && continue
    echo "This system lacks a library that $file needs. Run this where that was built." >&2
    return 1
  done
}

owners_of() { # FILES... Prints their packages, each once.
  local files owners
  mapfile -t files < <(realpath "$@" | sort -u)
  # dpkg knows each by one of two paths, from before or after /lib was merged into /usr.
  mapfile -t owners < <(dpkg-query --search "${files[@]}" "${files[@]#/usr}" 2>/dev/null |
    grep -oP '^[^\s,]+(?=(, \S+)*: /)')
  if ((${#owners[@]} < ${#files[@]})); then
    echo "Not all of these are from Debian packages, so their licences are unknown: ${files[*]}" >&2
    return 1
  fi
  printf '%s\n' "${owners[@]}" | sort -u
}

# Licences ask for the copyright files, and vulnerability scanners read the packages' status.
describe_owners() { # DOC_DIRECTORY STATUS_DIRECTORY FILES...
  local package
  mkdir -p "$1" "$2"
  owners_of "${@:3}" | while read -r package; do
    install -D -m 644 "/usr/share/doc/${package%:*}/copyright" "$1/${package%:*}/copyright"
    dpkg-query --status "$package" >"$2/${package%:*}"
  done
  cp -R /usr/share/common-licenses "$1/.."
}
