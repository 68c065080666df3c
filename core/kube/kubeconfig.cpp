#include "core/kube/kubeconfig.hpp"

#include "core/base/error.hpp"
#include "core/base/formats/base64.hpp"
#include "core/base/formats/lookalikes.hpp"
#include "core/base/formats/yaml.hpp"
#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/kube/kubectl_conventions.hpp"

namespace polydra::core {
namespace {

fs::path path_in(const Yaml& entry) {
  return entry.text().empty() ? fs::path() : fs::path(entry.file()).parent_path() / entry.text();
}

/// For the end of a message. It does not quote the text, which may be a credential.
std::string lookalike_advice(std::string_view text) {
  const auto* odd = first_lookalike(text);
  return odd != nullptr ? ": it has " + odd->advice : "";
}

std::string decoded(const Yaml& entry) {
  const auto text = entry.text();
  if (auto bytes = from_base64(text)) return std::move(*bytes);
  throw Error(
      "{}: this value is not base64{}", entry.where(),
      text.starts_with("-----") ? ", but PEM; encode it with base64 -w0" : lookalike_advice(text));
}

/// For what goes into a URL or a header as it is.
std::string single_word(const Yaml& entry, std::string_view key) {
  std::string text(trimmed(entry[key].text()));
  if (printable(text, max_kubeconfig_size) != text || text.find(' ') != std::string::npos ||
      first_lookalike(text) != nullptr) {
    throw Error("{}: {} must be one word, without control characters{}", entry[key].where(), key,
                lookalike_advice(text));
  }
  return text;
}

std::vector<Yaml> parse_each(const std::vector<KubeconfigFile>& files) {
  std::vector<Yaml> documents;
  documents.reserve(files.size());
  for (const auto& file : files) documents.push_back(Yaml::parse(file.content, file.path));
  return documents;
}

/// The name of a context, cluster or user, and where it was given.
struct KubeconfigReference {
  std::string name;
  std::string origin;
};

/// The flag's value if there is one, and otherwise the file's.
KubeconfigReference reference_to(const std::string& kind, const std::string& flag_value,
                                 const Yaml& entry) {
  if (!flag_value.empty()) return {flag_value, "the flag --" + kind};
  return {entry.text(), entry.where()};
}

// For example, the `cluster` of the item in `clusters` that `reference` names.
Yaml find_named(const std::vector<Yaml>& documents, const std::string& kind,
                const KubeconfigReference& reference) {
  std::vector<std::string> names;
  for (const auto& document : documents) {
    for (const auto& item : document[kind + "s"].items()) {
      names.push_back(item["name"].text());
      if (names.back() == reference.name) return item[kind];
    }
  }
  throw Error("{}: there is no {} named {}{}", reference.origin, kind, quote(reference.name),
              names.empty() ? "" : "; the nearest is " + quote(nearest(reference.name, names)));
}

Yaml chosen_context(const std::vector<Yaml>& documents, const ContextChoice& choice) {
  for (const auto& document : documents) {
    const auto reference = reference_to("context", choice.context, document["current-context"]);
    if (!reference.name.empty()) return find_named(documents, "context", reference);
  }
  if (!choice.cluster.empty()) return Yaml(documents.at(0).file());
  throw Error("{}: the kubeconfig {}", documents.at(0).where(),
              documents.at(0).exists() ? "has no current-context; run kubectl config use-context"
                                       : "is empty");
}

struct KubeconfigEntries {
  Yaml context;
  Yaml cluster;
  /// Absent if the context names none.
  Yaml user;
};

KubeconfigEntries chosen_entries(const std::vector<KubeconfigFile>& files,
                                 const ContextChoice& choice) {
  const auto documents = parse_each(files);
  const auto context = chosen_context(documents, choice);
  const auto user = reference_to("user", choice.user, context["user"]);
  return {
      context,
      find_named(documents, "cluster", reference_to("cluster", choice.cluster, context["cluster"])),
      user.name.empty() ? Yaml(context.file()) : find_named(documents, "user", user)};
}

Secret secret_of(const Yaml& entry, const std::string& key) {
  auto data = decoded(entry[key + "-data"]);
  return data.empty() ? Secret{.file = path_in(entry[key])} : Secret{std::move(data)};
}

std::string server_url(const Yaml& cluster) {
  const auto server = cluster["server"];
  auto url = single_word(cluster, "server");
  while (url.ends_with('/')) url.pop_back();
  if (url.empty()) throw Error("{}: the current cluster has no server", server.where());
  const auto scheme_end = url.find("://");
  if (scheme_end == std::string::npos) return "https://" + url;
  const auto scheme = lower_case(url.substr(0, scheme_end));
  if (scheme != "https" && scheme != "http") {
    throw Error("{}: server must be an https URL, not {}", server.where(), quote(url));
  }
  return scheme + url.substr(scheme_end);
}

ExecPlugin exec_plugin(const Yaml& exec) {
  const auto command = exec["command"];
  if (command.text().empty()) throw Error("{}: exec has no command", exec.where());
  ExecPlugin plugin{.api_version = exec["apiVersion"].text(),
                    .wants_cluster_info = exec["provideClusterInfo"].is_true(),
                    .install_hint = exec["installHint"].text()};
  const bool on_path = command.text().find('/') == std::string::npos;
  plugin.command.arguments.push_back(on_path ? command.text() : path_in(command).native());
  for (const auto& argument : exec["args"].items()) {
    plugin.command.arguments.push_back(argument.text());
  }
  for (const auto& variable : exec["env"].items()) {
    plugin.command.environment.push_back(variable["name"].text() + "=" + variable["value"].text());
  }
  return plugin;
}

std::string exec_extension(const Yaml& cluster) {
  for (const auto& item : cluster["extensions"].items()) {
    if (item["name"].text() != "client.authentication.k8s.io/exec") continue;
    const auto extension = item["extension"];
    if (!extension.exists()) continue;
    auto json = to_text(extension.to_json());
    // The plugin gets it in an environment variable, which Linux limits to 128 KiB.
    if (json.size() > 100'000) throw Error("{}: this value is too large", extension.where());
    return json;
  }
  return "";
}

// Ignoring one of these keys would connect as someone else than the file means.
void refuse_user_keys(const Yaml& user, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (user[key].exists()) {
      throw Error("{}: {} is not supported; use a token, a client certificate or exec",
                  user[key].where(), key);
    }
  }
}

void read_user(const Yaml& user, ClusterAccess& access) {
  refuse_user_keys(user, {"auth-provider", "username"});
  access.token = {user["token"].text(), path_in(user["tokenFile"])};
  access.certificate = secret_of(user, "client-certificate");
  access.key = secret_of(user, "client-key");
  if (access.certificate.empty() != access.key.empty()) {
    throw Error("{}: client-certificate and client-key must be given together", user.where());
  }
  if (user["exec"].exists()) access.exec = exec_plugin(user["exec"]);
}

ClusterAccess service_account_access() {
  const auto host = environment_variable("KUBERNETES_SERVICE_HOST");
  if (!host) {
    throw Error(
        "no API server is known, since this is not a pod and no kubeconfig is given; set "
        "kubernetes.kubeconfig or KUBECONFIG");
  }
  const fs::path secrets = "/var/run/secrets/kubernetes.io/serviceaccount";
  const bool is_ipv6 = host->find(':') != std::string::npos;
  return {.server = fmt::format("https://{}:{}", is_ipv6 ? "[" + *host + "]" : *host,
                                environment_variable("KUBERNETES_SERVICE_PORT").value_or("443")),
          .authority = {.file = secrets / "ca.crt"},
          .token = {.file = secrets / "token"}};
}

ClusterAccess access_through(const Yaml& cluster, const Yaml& user) {
  ClusterAccess access{.server = server_url(cluster),
                       .tls_server_name = single_word(cluster, "tls-server-name"),
                       .proxy_url = single_word(cluster, "proxy-url"),
                       .skip_tls_verify = cluster["insecure-skip-tls-verify"].is_true(),
                       .authority = secret_of(cluster, "certificate-authority")};
  if (user.exists()) read_user(user, access);
  if (access.exec && access.exec->wants_cluster_info)
    access.exec->cluster_config = exec_extension(cluster);
  return access;
}

}  // namespace

ClusterAccess parse_kubeconfigs(const std::vector<KubeconfigFile>& files) {
  const auto [context, cluster, user] = chosen_entries(files, {});
  refuse_user_keys(user, {"as"});
  return access_through(cluster, user);
}

ChosenContext choose_context(const std::vector<KubeconfigFile>& files,
                             const ContextChoice& choice) {
  const auto [context, cluster, user] = chosen_entries(files, choice);
  refuse_user_keys(user, {"as-user-extra"});
  ChosenContext chosen{.access = access_through(cluster, user),
                       .namespace_name = context["namespace"].text(),
                       .impersonation = {user["as"].text(), user["as-uid"].text()},
                       .exec_may_prompt = user["exec"].exists() &&
                                          user["exec"]["interactiveMode"].text() != "Never"};
  for (const auto& group : user["as-groups"].items())
    chosen.impersonation.groups.push_back(group.text());
  return chosen;
}

std::vector<std::string> kubeconfig_names(const std::vector<KubeconfigFile>& files,
                                          const std::string& kind) {
  std::vector<std::string> names;
  for (const auto& document : parse_each(files)) {
    for (const auto& item : document[kind + "s"].items()) names.push_back(item["name"].text());
  }
  return names;
}

ClusterAccess find_cluster_access(const std::vector<fs::path>& kubeconfigs) {
  if (kubeconfigs.empty()) return service_account_access();
  std::vector<KubeconfigFile> files;
  for (const auto& path : kubeconfigs) {
    if (auto content = read_file(path, max_kubeconfig_size)) {
      files.push_back({path, std::move(*content)});
    }
  }
  if (files.empty()) throw SystemError("read the kubeconfig", kubeconfigs[0].native(), ENOENT);
  return parse_kubeconfigs(files);
}

}  // namespace polydra::core
