// The cluster and the flags that all commands of the kubectl plugin share.
#pragma once

#include "controller/runtime/api.hpp"

namespace polydra::controller::kubectl {

/// The flags that kubectl itself has. They may stand before or after the command.
struct GlobalFlags {
  std::string kubeconfig{};
  std::string context{};
  std::string namespace_name{};
};

class Session {
 public:
  explicit Session(const GlobalFlags& flags);

  Api& api() { return api_; }
  /// From -n, else from the context, else "default".
  [[nodiscard]] const std::string& namespace_name() const { return namespace_name_; }

 private:
  std::string namespace_name_;
  core::ApiClient client_;
  Api api_{client_, {}};
};

/// Prints a line on standard error, after the program's name.
void print_note(const std::string& text);

}  // namespace polydra::controller::kubectl
