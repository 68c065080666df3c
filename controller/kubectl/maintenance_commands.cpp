#include "controller/kubectl/commands.hpp"

namespace polydra::controller::kubectl {

void add_maintenance_commands(Commands& /*commands*/) {}

}  // namespace polydra::controller::kubectl
