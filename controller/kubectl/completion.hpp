// Completes a command line for kubectl, from the parser itself.
#pragma once

#include "controller/kubectl/commands.hpp"

namespace polydra::controller::kubectl {

/// Prints a line for each candidate for the last word, and then one with Cobra's directive. `flags`
/// are those that the parser's global options set.
void print_completions(CLI::App& app, GlobalFlags& flags, std::vector<std::string> words);

}  // namespace polydra::controller::kubectl
