#include <csignal>

#include "controller/kubectl/commands.hpp"
#include "controller/kubectl/completion.hpp"
#include "core/base/terminal.hpp"
#include "core/config/command_words.hpp"

namespace polydra::controller::kubectl {
namespace {

constexpr int usage_status = 2;
constexpr const char* plugin_version = "kubectl-polydra " POLYDRA_VERSION;

constexpr const char* plugin_overview = R"(Examples:
  kubectl polydra devices --unhealthy    Which devices need attention?
  kubectl polydra why POD                Why does this pod not start?
  kubectl polydra doctor                 What stops any node from working?

The options above may stand before or after the command, but not before 'polydra'.
Exit status: 0 on success, 1 on failure, 2 for a wrong command line.)";

void add_global_flags(CLI::App& app, GlobalFlags& flags) {
  const auto add = [&](const char* name, std::string& value, const char* type, const char* help) {
    app.add_option(name, value, help)->type_name(type)->take_last();
  };
  add("--kubeconfig", flags.kubeconfig, "FILE",
      "By default the files in KUBECONFIG, or ~/.kube/config");
  add("--context", flags.context, "NAME", "The kubeconfig's context to use");
  add("--cluster", flags.cluster, "NAME",
      "The kubeconfig's cluster to use, instead of the context's");
  add("--user", flags.user, "NAME", "The kubeconfig's user to use, instead of the context's");
  add("-n,--namespace", flags.namespace_name, "NAME",
      "The namespace of a pod; by default the context's");
  add("--as", flags.impersonation.user, "NAME", "A user to impersonate");
  app.add_option("--as-group", flags.impersonation.groups,
                 "A group to impersonate; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  add("--as-uid", flags.impersonation.uid, "UID", "A UID to impersonate");
  app.add_option_function<std::string>(
         "--request-timeout",
         [&flags](const std::string& text) {
           flags.request_timeout = parse_timeout("--request-timeout", text);
         },
         "How long to wait for each request or agent, such as 30s")
      ->type_name("TIME")
      ->take_last();
}

/// The arguments in the order and the spelling that CLI11 takes.
std::vector<std::string> words_for_parser(int argc, char** argv) {
  std::vector<std::string> words;
  for (auto& word : core::reversed_words(argc, argv)) {
    // kubectl takes -o=json for -o json.
    if (word.size() > 2 && word[0] == '-' && word[1] != '-' && word[2] == '=') {
      words.push_back(word.substr(3));
      word.resize(2);
    }
    words.push_back(std::move(word));
  }
  if (!words.empty() && words.back() == "help") {
    words.pop_back();
    words.insert(words.begin(), "--help");
  }
  return words;
}

std::string explain_wrong_line(CLI::App& app, const CLI::ParseError& error) {
  const auto chosen = app.get_subcommands();
  const auto unknown = app.remaining(true);
  const auto help = fmt::format("see 'kubectl polydra {}--help'",
                                chosen.empty() ? "" : chosen[0]->get_name() + " ");
  if (!unknown.empty() && unknown[0].starts_with('-') && unknown[0] != "--") {
    const auto flag = unknown[0].substr(0, unknown[0].find('='));
    std::vector<std::string> flags;
    for (auto* owner : {&app, chosen.empty() ? &app : chosen[0]}) {
      for (const auto* option : owner->get_options()) {
        for (const auto& name : option->get_lnames()) flags.push_back("--" + name);
      }
    }
    const auto hint =
        flag.starts_with("--") ? "the nearest is " + core::nearest(flag, flags) : help;
    return fmt::format("unknown flag {}; {}", quote(flag), hint);
  }
  if (!chosen.empty()) {
    return fmt::format(
        "{}; {}", unknown.empty() ? error.what() : "unexpected argument " + quote(unknown.back()),
        help);
  }
  std::vector<std::string> names;
  for (const auto* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (!unknown.empty())
    return fmt::format("unknown command {}; the nearest is {}", quote(unknown[0]),
                       core::nearest(unknown[0], names));
  if (dynamic_cast<const CLI::RequiredError*>(&error) == nullptr)
    return fmt::format("{}; {}", error.what(), help);
  return fmt::format("name one of the commands {}; {}", join(names), help);
}

const char* advice_for(const ApiError& refusal) {
  if (refusal.status() == 401) return "; log in to the cluster again, or choose another --context";
  if (refusal.status() == 403)
    return "; docs/kubectl.md lists the RBAC permissions that each command needs";
  return "";
}

int run_plugin(int argc, char** argv) {
  CLI::App app{"Finds, drains and repairs the accelerators of a cluster.", "kubectl polydra"};
  app.require_subcommand(1)->fallthrough();
  app.set_version_flag("--version", plugin_version);
  GlobalFlags flags;
  add_global_flags(app, flags);
  Commands commands(app);
  add_fleet_commands(commands);
  add_maintenance_commands(commands);
  add_diagnosis_commands(commands);
  const auto* version = app.add_subcommand("version", "Print the plugin's version");
  app.footer(plugin_overview);

  // kubectl runs this program under a second name. A wrapper script may use Cobra's word instead.
  const bool by_name = core::fs::path(argv[0]).filename().native().starts_with("kubectl_complete-");
  if (by_name || (argc > 1 && std::string_view(argv[1]) == "__complete")) {
    print_completions(app, flags, std::vector<std::string>(argv + (by_name ? 1 : 2), argv + argc));
    return 0;
  }
  try {
    app.parse(words_for_parser(argc, argv));
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    throw core::UsageError("{}", explain_wrong_line(app, error));
  }
  if (version->parsed()) {
    core::show(std::string(plugin_version) + "\n");
    return 0;
  }
  Session session(flags);
  return commands.chosen()(session);
}

int run_plugin_and_report(int argc, char** argv) {
  try {
    return run_plugin(argc, argv);
  } catch (const core::UsageError& error) {
    print_note(error.what());
    return usage_status;
  } catch (const ApiError& refusal) {
    print_note(std::string(refusal.what()) + advice_for(refusal));
  } catch (const std::exception& error) {
    print_note(error.what());
  }
  return 1;
}

}  // namespace
}  // namespace polydra::controller::kubectl

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  // The libraries' warnings are written for the log of a daemon.
  polydra::core::log::set_level(polydra::core::log::Level::error);
  return polydra::controller::kubectl::run_plugin_and_report(argc, argv);
}
