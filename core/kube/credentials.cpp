#include "core/kube/credentials.hpp"

#include "core/base/capture.hpp"
#include "core/base/clock.hpp"
#include "core/base/error.hpp"
#include "core/base/formats/base64.hpp"
#include "core/base/json.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"
#include "core/kube/kubectl_conventions.hpp"

namespace polydra::core {
namespace {

constexpr auto reread_interval = 1s;
constexpr auto longest_plugin_run = 30s;

bool exec_plugins_prompt = false;

std::string exec_info(const ClusterAccess& access, const std::string& authority) {
  Json spec{{"interactive", exec_plugins_prompt}};
  if (access.exec->wants_cluster_info) {
    spec["cluster"] = {{"server", access.server},
                       {"tls-server-name", access.tls_server_name},
                       {"insecure-skip-tls-verify", access.skip_tls_verify},
                       {"proxy-url", access.proxy_url},
                       {"certificate-authority-data", to_base64(authority)}};
    if (const auto& config = access.exec->cluster_config; !config.empty())
      spec["cluster"]["config"] = parse_pruned_json(config, "the kubeconfig's exec extension");
  }
  return to_text(
      {{"apiVersion", access.exec->api_version}, {"kind", "ExecCredential"}, {"spec", spec}});
}

std::string exec_plugin_output(const Command& command, TimePoint deadline,
                               const std::stop_token& stop) {
  if (!exec_plugins_prompt)
    return output_of(command, std::min(deadline, after(longest_plugin_run)), stop);
  auto result = capture(command, never, Streams::terminal);
  if (result.status != 0)
    throw Error("{} exited with status {}", command.arguments.at(0), result.status);
  return std::move(result.output);
}

}  // namespace

void let_exec_plugins_prompt() { exec_plugins_prompt = true; }

std::shared_ptr<const Credentials> CredentialSource::current(TimePoint deadline,
                                                             const std::stop_token& stop) {
  const std::lock_guard lock(mutex_);
  if (current_ && Clock::now() < reread_at_) return current_;
  auto fresh = read_files();
  if (access_.exec && fresh.token.empty() && fresh.certificate.empty()) {
    const bool expired = plugin_expiry_ && std::time(nullptr) + 1 >= *plugin_expiry_;
    if (!from_plugin_ || expired) run_plugin(fresh.authority, deadline, stop);
    fresh = {fresh.authority, from_plugin_->token, from_plugin_->certificate, from_plugin_->key};
  }
  if (printable(fresh.token, mib) != fresh.token) {
    throw Error("the token for {} is not a single line of text", access_.server);
  }
  if (!current_ || *current_ != fresh) current_ = std::make_shared<Credentials>(std::move(fresh));
  reread_at_ = after(reread_interval);
  return current_;
}

void CredentialSource::reject(const std::shared_ptr<const Credentials>& refused) {
  const std::lock_guard lock(mutex_);
  if (refused != current_) return;
  reread_at_ = {};
  from_plugin_.reset();
}

// Whoever replaces a file may delete or truncate it first, and the old content is still valid then.
std::string CredentialSource::content_of(const Secret& secret) {
  if (secret.file.empty()) return secret.data;
  auto& last = last_read_.try_emplace(secret.file, LastRead{secret.data}).first->second;
  auto problem = secret.file.native() + " is empty";
  try {
    auto content = read_required_file(secret.file, mib);
    if (!trimmed(content).empty() || trimmed(last.content).empty()) {
      last = {std::move(content)};
      return last.content;
    }
  } catch (const Error& error) {
    if (last.content.empty()) throw;
    problem = error.what();
  }
  if (!std::exchange(last.stale, true)) log::warn("keeping the last credentials: {}", problem);
  return last.content;
}

Credentials CredentialSource::read_files() {
  const auto token = content_of(access_.token);
  Credentials read{content_of(access_.authority),
                   std::string(trimmed(without_bom(token, access_.token.file.native()))),
                   content_of(access_.certificate)};
  // The kubelet keeps both in one file, which may rotate between two reads.
  const bool one_file = !access_.key.file.empty() && access_.key.file == access_.certificate.file;
  read.key = one_file ? read.certificate : content_of(access_.key);
  return read;
}

void CredentialSource::run_plugin(const std::string& authority, TimePoint deadline,
                                  const std::stop_token& stop) {
  auto command = access_.exec->command;
  command.environment.push_back("KUBERNETES_EXEC_INFO=" + exec_info(access_, authority));
  try {
    const auto answer = parse_json(exec_plugin_output(command, deadline, stop), "its output");
    const auto& status = member(answer, "status");
    Credentials given{.token = text_of(status, "token"),
                      .certificate = text_of(status, "clientCertificateData"),
                      .key = text_of(status, "clientKeyData")};
    if (given.token.empty() && (given.certificate.empty() || given.key.empty())) {
      throw Error("its output has neither a token nor a certificate and key");
    }
    from_plugin_ = std::move(given);
    plugin_expiry_ = parse_timestamp(text_of(status, "expirationTimestamp"));
  } catch (const Error& error) {
    const auto& hint = access_.exec->install_hint;
    throw Error("the kubeconfig's exec plugin gave no credentials: {}{}", error.what(),
                hint.empty() ? "" : "; " + hint);
  }
}

}  // namespace polydra::core
