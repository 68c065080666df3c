#include "controller/kubectl/session.hpp"

#include <charconv>

namespace polydra::controller::kubectl {
namespace {

// A kubeconfig that has grown for years holds the certificates of hundreds of clusters.
constexpr std::size_t max_personal_kubeconfig_size = 16 * core::mib;
// With no --request-timeout, as in kubectl, only a connection's own limits end a request.
constexpr Duration longest_request = 24h;

Duration time_limit_of(const GlobalFlags& flags) {
  return flags.request_timeout == Duration() ? longest_request : flags.request_timeout;
}

std::vector<std::string> kubeconfig_paths() {
  if (const auto list = core::environment_variable("KUBECONFIG")) {
    auto paths = core::split(*list, ':');
    std::erase(paths, "");
    return paths;
  }
  const auto home = core::environment_variable("HOME");
  return home ? std::vector{*home + "/.kube/config"} : std::vector<std::string>();
}

core::ChosenContext context_of_this_pod(const GlobalFlags& flags) {
  const bool chooses = !flags.context.empty() || !flags.cluster.empty() || !flags.user.empty();
  if (chooses || !core::environment_variable("KUBERNETES_SERVICE_HOST")) {
    const auto paths = kubeconfig_paths();
    throw Error("there is no kubeconfig{}; name one with --kubeconfig or KUBECONFIG",
                paths.empty() ? "" : " at " + join(paths, " or "));
  }
  const auto access = core::find_cluster_access({});
  auto namespace_name = core::environment_variable("POD_NAMESPACE");
  if (!namespace_name)
    namespace_name = core::read_file(access.token.file.parent_path() / "namespace", core::kib);
  return {access, std::string(core::trimmed(namespace_name.value_or("")))};
}

}  // namespace

Duration parse_timeout(const std::string& flag, const std::string& text) {
  const std::map<std::string, double> seconds_by_unit{
      {"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}};
  const auto with_unit = core::parse_int(text) ? text + "s" : text;
  std::string_view rest = with_unit;
  double seconds = 0;
  do {
    double number = 0;
    const auto [end, failure] =
        std::from_chars(rest.begin(), rest.end(), number, std::chars_format::fixed);
    rest.remove_prefix(end - rest.begin());
    const auto unit =
        seconds_by_unit.find(std::string(rest.substr(0, rest.find_first_of("0123456789"))));
    if (failure != std::errc() || number < 0 || unit == seconds_by_unit.end()) {
      throw core::UsageError("{} must be a time such as 30s or 2m, or 0 for none, not {}", flag,
                             quote(text));
    }
    seconds += number * unit->second;
    rest.remove_prefix(unit->first.size());
  } while (!rest.empty());
  return seconds < longest_request / 1.0s
             ? std::chrono::ceil<std::chrono::milliseconds>(seconds * 1s)
             : longest_request;
}

std::vector<core::KubeconfigFile> read_kubeconfigs(const GlobalFlags& flags) {
  if (!flags.kubeconfig.empty())
    return {{flags.kubeconfig,
             core::read_required_file(flags.kubeconfig, max_personal_kubeconfig_size)}};
  std::vector<core::KubeconfigFile> files;
  for (const auto& path : kubeconfig_paths()) {
    if (auto content = core::read_file(path, max_personal_kubeconfig_size))
      files.push_back({path, std::move(*content)});
  }
  return files;
}

struct Session::Target {
  core::ChosenContext context;
  bool in_cluster = false;
};

Session::Target Session::find_target(const GlobalFlags& flags) {
  const auto files = read_kubeconfigs(flags);
  if (files.empty()) return {context_of_this_pod(flags), true};
  return {core::choose_context(files, {flags.context, flags.cluster, flags.user})};
}

Session::Session(const GlobalFlags& flags) : Session(flags, find_target(flags)) {}

Session::Session(const GlobalFlags& flags, const Target& target)
    : flags_(flags),
      in_cluster_(target.in_cluster),
      namespace_name_(!flags.namespace_name.empty()            ? flags.namespace_name
                      : !target.context.namespace_name.empty() ? target.context.namespace_name
                                                               : "default"),
      client_(target.context.access, {}),
      api_(
          client_, {}, [] {}, time_limit_of(flags)) {
  auto other = target.context.impersonation;
  if (!flags.impersonation.user.empty()) other.user = flags.impersonation.user;
  if (!flags.impersonation.uid.empty()) other.uid = flags.impersonation.uid;
  if (!flags.impersonation.groups.empty()) other.groups = flags.impersonation.groups;
  if (other.user.empty() && !(other.uid.empty() && other.groups.empty()))
    throw core::UsageError("--as-group and --as-uid need a user; add --as");
  core::impersonate(other);

  if (!flags.may_prompt || !target.context.exec_may_prompt || ::isatty(STDIN_FILENO) == 0) return;
  core::let_exec_plugins_prompt();
  // The login comes now, so that the time it takes counts against no request of the command.
  try {
    client_.send({"GET", "/version"}, call());
  } catch (const core::ConnectionError&) {
    // The command's own requests will tell whether the server can be reached.
  } catch (const ApiError&) {
    // They will tell of a refusal too.
  }
}

core::CallContext Session::call() const { return {after(time_limit_of(flags_))}; }

std::vector<std::string> Session::kubectl_flags() const {
  // Given a time limit or a user to impersonate, kubectl ignores a pod's credentials.
  if (in_cluster_ && !flags_.impersonation.user.empty())
    throw Error("kubectl cannot use --as with a pod's own credentials; use a kubeconfig");
  std::vector<std::string> words;
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) words.push_back(fmt::format("--{}={}", flag, value));
  };
  add("kubeconfig", flags_.kubeconfig);
  add("context", flags_.context);
  add("cluster", flags_.cluster);
  add("user", flags_.user);
  add("as", flags_.impersonation.user);
  add("as-uid", flags_.impersonation.uid);
  for (const auto& group : flags_.impersonation.groups) add("as-group", group);
  if (!in_cluster_ && flags_.request_timeout != Duration())
    add("request-timeout", fmt::format("{}ms", flags_.request_timeout / 1ms));
  return words;
}

void print_note(const std::string& text) {
  fmt::print(stderr, "kubectl polydra: {}\n", core::printable(text, 4000));
}

}  // namespace polydra::controller::kubectl
