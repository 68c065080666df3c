#include <CLI/CLI.hpp>
#include <csignal>

#include "core/cli/commands.hpp"
#include "core/config/keys.hpp"
#include "core/config/load.hpp"
#include "core/util/text.hpp"

namespace polydra::core {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;

void add_settings(CLI::App& command, CommandLine& line, const std::string& group) {
  command
      .add_option_function<std::string>(
          "--config", [&](const std::string& file) { line.config_file = file; },
          "By default /etc/polydra/config.toml; conf.d/*.toml beside it is read too")
      ->type_name("FILE");
  for (const auto& key : general_keys()) {
    auto flags = "--" + flag_for(key.name);
    if (!key.alias.empty()) flags += ",--" + key.alias;
    const auto take = [&](const std::string& text) {
      line.general[key.name] = {.text = text, .origin = "the flag --" + flag_for(key.name)};
    };
    command.add_option_function<std::string>(flags, take, key.help)
        ->default_str(key.default_value)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
        ->group(group);
  }
}

// Drivers built on the Kubernetes example have these, and their command lines should keep working.
void accept_inert_flags(CLI::App& command) {
  const auto warn = [](const std::string& flag) { log::warn("the flag {} has no effect", flag); };
  for (const std::string flag :
       {"-v,--v", "--vmodule", "--log-flush-frequency", "--log-text-info-buffer-size",
        "--log-json-info-buffer-size", "--feature-gates", "--device-classes"}) {
    command.add_option_function<std::string>(flag, [=](const auto&) { warn(flag); })
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
        ->group("");
  }
  for (const std::string flag : {"--log-text-split-stream", "--log-json-split-stream"}) {
    command.add_flag_callback(flag, [=] { warn(flag); })->group("");
  }
}

CLI::App& add_agent_command(CLI::App& parent, const std::string& name, const std::string& summary,
                            CommandLine& line) {
  auto& command = *parent.add_subcommand(name, summary);
  add_settings(command, line, "Settings (also keys of the file, and POLYDRA_* variables)");
  accept_inert_flags(command);
  command.allow_extras();
  command.footer(
      "A backend's setting is also a flag and a variable: chips in [backends.fake] is\n"
      "--fake-chips and FAKE_CHIPS. 'polydra config check' lists them all.");
  return command;
}

int run(int argc, char** argv) {
  CLI::App app("Hands accelerators of any vendor to Kubernetes pods.", "polydra");
  app.set_version_flag("--version", "polydra " POLYDRA_VERSION);
  app.require_subcommand(1);
  const auto add_noun = [&](const char* name, const char* summary) -> CLI::App& {
    return *app.add_subcommand(name, summary)->require_subcommand(1);
  };
  CommandLine line;
  std::string subject;
  bool skip_cleanup = false;
  const auto add_forget = [&](CLI::App& noun, const char* summary, const char* what,
                              const char* help) {
    auto* command = noun.add_subcommand("forget", summary);
    command->add_option(what, subject, help)->required();
    add_settings(*command, line, "");
    return command;
  };

  const auto& serving = add_agent_command(app, "serve", "Run the node agent", line);
  const auto& checking =
      add_agent_command(add_noun("config", "Work with the configuration"), "check",
                        "Validate, and print the effective settings", line);
  const auto* device = add_forget(add_noun("devices", "Work with this node's devices"),
                                  "Stop publishing a device that has vanished for good", "NAME",
                                  "As published, or DRIVER/NAME");
  add_forget(add_noun("claims", "Work with this node's prepared claims"),
             "Release a claim whose pods are gone, where the agent cannot tell that they are",
             "UID", "The claim's UID")
      ->add_flag("--skip-cleanup", skip_cleanup, "Free its devices without the backend's cleanup");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : usage_status;
  }
  line.other = app.remaining(true);
  if (serving) return serve(line);
  const auto config = load_config(line);
  log::set_level(config.log_level);
  log::set_format(config.log_format);
  if (checking) return check_config(config);
  return *device ? forget_device(config, subject) : forget_claim(config, subject, skip_cleanup);
}

}  // namespace
}  // namespace polydra::core

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return polydra::core::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "polydra: %s\n", polydra::core::printable(error.what(), 4000).c_str());
    return polydra::core::failure_status;
  }
}
