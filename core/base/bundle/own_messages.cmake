# Writes OUTPUT, which defines own_messages() from the string literals of the files that match GLOBS.
file(GLOB_RECURSE sources ${GLOBS})
foreach(source IN LISTS sources)
  file(READ "${source}" code)
  # CMake's lists give these three characters a meaning.
  string(REGEX REPLACE "[][;]" "|" code "${code}")
  # The examples in comments are names, and a quote that is a character starts no literal.
  string(REGEX REPLACE "(\n *|  )//[^\n]*|\n#include [^\n]*|'\"'" "" code "${code}")
  # An escaped quote becomes a tab for now, and a literal over several lines becomes one.
  string(REPLACE "\\\\" "|" code "${code}")
  string(REPLACE "\\\"" "\t" code "${code}")
  string(REGEX REPLACE "\\\\." "|" code "${code}")
  string(REGEX REPLACE "\"\n *\"" "" code "${code}")
  string(REGEX MATCHALL "\"[^\"\n]*\"" found "${code}")
  list(APPEND literals ${found})
endforeach()
list(REMOVE_DUPLICATES literals)
list(JOIN literals "\n" text)
string(REPLACE "\"" "" text "${text}")
string(REPLACE "\t" "\"" text "${text}")
file(CONFIGURE OUTPUT "${OUTPUT}" @ONLY CONTENT [[
#include "core/base/bundle/own_messages.hpp"

const char* polydra::core::own_messages() { return R"messages(@text@)messages"; }
]])
