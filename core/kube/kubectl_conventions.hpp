// What a program that a person runs needs in order to reach a cluster as kubectl does.
#pragma once

#include "core/kube/kubeconfig.hpp"

namespace polydra::core {

/// The flags --context, --cluster and --user. An empty one leaves the choice to the kubeconfig.
struct ContextChoice {
  std::string context{};
  std::string cluster{};
  std::string user{};
};

struct Impersonation {
  std::string user{};
  std::string uid{};
  std::vector<std::string> groups{};
};

struct ChosenContext {
  ClusterAccess access{};
  /// Empty if the context has none.
  std::string namespace_name{};
  Impersonation impersonation{};
  /// The user has an exec plugin that may ask questions on a terminal.
  bool exec_may_prompt = false;
};

/// Where files name the same thing, the first wins.
ChosenContext choose_context(const std::vector<KubeconfigFile>& files, const ContextChoice& choice);

/// `kind` is "context", "cluster" or "user".
std::vector<std::string> kubeconfig_names(const std::vector<KubeconfigFile>& files,
                                          const std::string& kind);

// These two hold for every ApiClient of the process, so that no request can go out as the wrong
// user. Call them before the first request.

void impersonate(const Impersonation& impersonation);

/// Exec plugins get the terminal, and as much time as a person takes to log in.
void let_exec_plugins_prompt();

}  // namespace polydra::core
