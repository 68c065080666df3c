// The cluster and the flags that all commands of the kubectl plugin share.
#pragma once

#include "controller/runtime/api.hpp"
#include "core/kube/kubectl_conventions.hpp"

namespace polydra::controller::kubectl {

/// The flags that kubectl itself has. They may stand before or after the command.
struct GlobalFlags {
  std::string kubeconfig{};
  std::string context{};
  std::string namespace_name{};
  std::string cluster{};
  std::string user{};
  /// --as, --as-uid and --as-group
  core::Impersonation impersonation{};
  /// Zero for no limit.
  Duration request_timeout{};
  /// False while a command line is being completed, when an exec plugin must ask no questions.
  bool may_prompt = true;
};

/// Reads a time as kubectl does, such as 30, 500ms or 1m30s. Throws UsageError, naming the flag.
Duration parse_timeout(const std::string& flag, const std::string& text);

/// The files of --kubeconfig, else of $KUBECONFIG, else ~/.kube/config; none if none exists.
std::vector<core::KubeconfigFile> read_kubeconfigs(const GlobalFlags& flags);

class Session {
 public:
  explicit Session(const GlobalFlags& flags);

  Api& api() { return api_; }
  /// From -n, else from the context, else "default".
  [[nodiscard]] const std::string& namespace_name() const { return namespace_name_; }

  [[nodiscard]] const GlobalFlags& flags() const { return flags_; }
  /// For a request that goes to api().client() directly.
  [[nodiscard]] core::CallContext call() const;
  /// The flags with which kubectl reaches the same cluster as the same user. Throws if none can.
  [[nodiscard]] std::vector<std::string> kubectl_flags() const;

 private:
  struct Target;
  static Target find_target(const GlobalFlags& flags);
  Session(const GlobalFlags& flags, const Target& target);

  const GlobalFlags flags_;
  const bool in_cluster_;
  const std::string namespace_name_;
  core::ApiClient client_;
  Api api_;
};

/// Prints a line on standard error, after the program's name.
void print_note(const std::string& text);

}  // namespace polydra::controller::kubectl
