// Each returns the exit status, or throws.
#pragma once

#include "controller/cli/config.hpp"
#include "controller/node_labels/labeller.hpp"

namespace polydra::controller {

int run(const Config& config);
int report_node(const Config& config, const ReporterOptions& options);
int explain(const Config& config, const std::string& file);

}  // namespace polydra::controller
