#include "core/kube/kubeconfig.hpp"

#include <yaml-cpp/yaml.h>

#include "core/util/error.hpp"
#include "core/util/json.hpp"
#include "core/util/text.hpp"

namespace polydra::core {
namespace {

// A scalar's type is guessed only if it has no quotes, which yaml-cpp marks with the tag "?".
Json scalar_to_json(const YAML::Node& node) {
  if (node.Tag() != "?") return node.Scalar();
  if (bool truth = false; YAML::convert<bool>::decode(node, truth)) return truth;
  if (std::int64_t whole = 0; YAML::convert<std::int64_t>::decode(node, whole)) return whole;
  if (double number = 0; YAML::convert<double>::decode(node, number)) return number;
  return node.Scalar();
}

/// A YAML node that knows its file, so that errors can point at it.
class Entry {
 public:
  Entry(const YAML::Node& node, fs::path file) : node_(node), file_(std::move(file)) {}

  [[nodiscard]] bool exists() const { return node_.IsDefined() && !node_.IsNull(); }

  [[nodiscard]] std::string where() const {
    if (!exists()) return file_;
    return fmt::format("{}:{}", file_.native(), node_.Mark().line + 1);
  }

  Entry operator[](const char* key) const {
    if (!exists()) return *this;
    if (!node_.IsMap()) throw Error("{}: expected a mapping with the key {}", where(), key);
    return {node_[key], file_};
  }

  [[nodiscard]] std::vector<Entry> items() const {
    if (!exists()) return {};
    if (!node_.IsSequence()) throw Error("{}: expected a list", where());
    std::vector<Entry> entries;
    for (const auto& item : node_) entries.emplace_back(item, file_);
    return entries;
  }

  [[nodiscard]] std::string text() const {
    if (!exists()) return "";
    if (!node_.IsScalar()) throw Error("{}: expected text, not a list or a mapping", where());
    return node_.Scalar();
  }

  [[nodiscard]] bool is_true() const {
    bool value = false;
    if (!exists() || YAML::convert<bool>::decode(node_, value)) return value;
    throw Error("{}: expected true or false, not {}", where(), quote(text()));
  }

  [[nodiscard]] fs::path path() const {
    return text().empty() ? fs::path() : file_.parent_path() / text();
  }

  [[nodiscard]] std::string decoded() const {
    const auto bytes = YAML::DecodeBase64(text());
    if (bytes.empty() && !text().empty()) throw Error("{}: this value is not base64", where());
    return {bytes.begin(), bytes.end()};
  }

  /// `room` counts down the bytes that are left, since aliases can multiply a value or loop.
  [[nodiscard]] Json to_json(std::int64_t& room, int depth = 0) const {
    room -= 1 + std::ssize(node_.Scalar());
    if (room < 0 || depth > max_json_depth)
      throw Error("{}: this value is too large or too deeply nested", where());
    if (node_.IsScalar()) return scalar_to_json(node_);
    if (!exists()) return nullptr;
    auto json = node_.IsMap() ? Json::object() : Json::array();
    for (const auto& item : node_) {
      if (node_.IsSequence()) {
        json.push_back(Entry(item, file_).to_json(room, depth + 1));
        continue;
      }
      const auto key = Entry(item.first, file_).text();
      room -= std::ssize(key);
      json[key] = Entry(item.second, file_).to_json(room, depth + 1);
    }
    return json;
  }

 private:
  YAML::Node node_;
  fs::path file_;
};

Entry parse_document(const KubeconfigFile& file) {
  try {
    return {YAML::Load(file.content), file.path};
  } catch (const YAML::Exception& error) {
    throw Error("{}:{}: not valid YAML: {}", file.path.native(), error.mark.line + 1,
                printable(error.msg));
  }
}

// For example, the `cluster` of the item in `clusters` that `reference` names.
Entry find_named(const std::vector<Entry>& documents, const std::string& kind,
                 const Entry& reference) {
  std::vector<std::string> names;
  for (const auto& document : documents) {
    for (const auto& item : document[(kind + "s").c_str()].items()) {
      names.push_back(item["name"].text());
      if (names.back() == reference.text()) return item[kind.c_str()];
    }
  }
  throw Error("{}: there is no {} named {}{}", reference.where(), kind, quote(reference.text()),
              names.empty() ? "" : "; the nearest is " + quote(nearest(reference.text(), names)));
}

Entry current_context(const std::vector<Entry>& documents) {
  for (const auto& document : documents) {
    const auto name = document["current-context"];
    if (!name.text().empty()) return find_named(documents, "context", name);
  }
  throw Error("{}: the kubeconfig {}", documents.at(0).where(),
              documents.at(0).exists() ? "has no current-context; run kubectl config use-context"
                                       : "is empty");
}

Secret secret_of(const Entry& entry, const std::string& key) {
  auto data = entry[(key + "-data").c_str()].decoded();
  return data.empty() ? Secret{.file = entry[key.c_str()].path()} : Secret{std::move(data)};
}

std::string server_url(const Entry& server) {
  std::string url(trimmed(server.text()));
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

ExecPlugin exec_plugin(const Entry& exec) {
  const auto command = exec["command"];
  if (command.text().empty()) throw Error("{}: exec has no command", exec.where());
  ExecPlugin plugin{.api_version = exec["apiVersion"].text(),
                    .wants_cluster_info = exec["provideClusterInfo"].is_true(),
                    .install_hint = exec["installHint"].text()};
  const bool on_path = command.text().find('/') == std::string::npos;
  plugin.command.arguments.push_back(on_path ? command.text() : command.path().native());
  for (const auto& argument : exec["args"].items()) {
    plugin.command.arguments.push_back(argument.text());
  }
  for (const auto& variable : exec["env"].items()) {
    plugin.command.environment.push_back(variable["name"].text() + "=" + variable["value"].text());
  }
  return plugin;
}

std::string exec_extension(const Entry& cluster) {
  for (const auto& item : cluster["extensions"].items()) {
    if (item["name"].text() != "client.authentication.k8s.io/exec") continue;
    // The plugin gets it in an environment variable, which Linux limits to 128 KiB.
    std::int64_t room = 100'000;
    if (item["extension"].exists()) return to_text(item["extension"].to_json(room));
  }
  return "";
}

void read_user(const Entry& user, ClusterAccess& access) {
  // Ignoring one of these would connect as someone else than the file means.
  for (const char* key : {"auth-provider", "username", "as"}) {
    if (user[key].exists()) {
      throw Error("{}: {} is not supported; use a token, a client certificate or exec",
                  user[key].where(), key);
    }
  }
  access.token = {user["token"].text(), user["tokenFile"].path()};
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

}  // namespace

ClusterAccess parse_kubeconfigs(const std::vector<KubeconfigFile>& files) {
  std::vector<Entry> documents;
  documents.reserve(files.size());
  for (const auto& file : files) documents.push_back(parse_document(file));
  const auto context = current_context(documents);
  const auto cluster = find_named(documents, "cluster", context["cluster"]);
  ClusterAccess access{.server = server_url(cluster["server"]),
                       .tls_server_name = cluster["tls-server-name"].text(),
                       .proxy_url = cluster["proxy-url"].text(),
                       .skip_tls_verify = cluster["insecure-skip-tls-verify"].is_true(),
                       .authority = secret_of(cluster, "certificate-authority")};
  if (!context["user"].text().empty()) {
    read_user(find_named(documents, "user", context["user"]), access);
  }
  if (access.exec && access.exec->wants_cluster_info)
    access.exec->cluster_config = exec_extension(cluster);
  return access;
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
