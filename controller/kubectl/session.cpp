#include "controller/kubectl/session.hpp"

namespace polydra::controller::kubectl {

Session::Session(const GlobalFlags& flags)
    : namespace_name_(flags.namespace_name.empty() ? "default" : flags.namespace_name),
      client_(core::find_cluster_access({flags.kubeconfig.empty()
                                             ? core::environment_variable("KUBECONFIG").value_or("")
                                             : flags.kubeconfig}),
              {}) {}

void print_note(const std::string& text) {
  fmt::print(stderr, "kubectl polydra: {}\n", core::printable(text, 4000));
}

}  // namespace polydra::controller::kubectl
