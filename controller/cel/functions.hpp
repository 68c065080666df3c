// The operators and functions that evaluate all of their arguments.
#pragma once

#include "controller/cel/value.hpp"

namespace polydra::controller::cel {

/// A method's receiver is its first argument.
using Arguments = std::vector<Value>;
using Function = Value (*)(const Arguments&, Budget&);

/// A method's name starts with a dot. Null if there is none for that many arguments.
Function find_function(const std::string& name, std::size_t arguments);

}  // namespace polydra::controller::cel
