#pragma once

#include "controller/cel/syntax.hpp"

namespace polydra::controller::cel {

/// Throws where CEL gives an error, and where it would take more than a Budget.
Value evaluate(const Expression& expression, Value device);

}  // namespace polydra::controller::cel
