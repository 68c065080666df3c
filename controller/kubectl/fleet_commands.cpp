#include "controller/kubectl/commands.hpp"

namespace polydra::controller::kubectl {

void add_fleet_commands(Commands& /*commands*/) {}

}  // namespace polydra::controller::kubectl
