#include <CLI/CLI.hpp>
#include <csignal>

#include "core/base/terminal.hpp"
#include "core/base/text.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/help.hpp"
#include "core/config/command_words.hpp"
#include "core/model/settings/load.hpp"

namespace polydra::core {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;
constexpr const char* shown_settings = "Settings (also keys of the file, and POLYDRA_* variables)";

void add_settings(CLI::App& command, CommandLine& line, const std::string& group) {
  add_setting_flags(command, general_keys(), line,
                    "By default /etc/polydra/config.toml; conf.d/*.toml beside it is read too",
                    group);
}

// Command lines written for drivers based on dra-example-driver have these flags, and must work.
void accept_ignored_flags(CLI::App& command) {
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

/// Shows operands in the usage line that are not among the parser's options.
class UsageWithOperands : public CLI::Formatter {
 public:
  explicit UsageWithOperands(std::string operands) : operands_(std::move(operands)) {}

  std::string make_usage(const CLI::App* /*command*/, std::string name) const override {
    return "Usage: " + name + " [OPTIONS] " + operands_ + "\n";
  }

 private:
  std::string operands_;
};

bool follows_flag(const std::vector<std::string>& words, std::size_t index) {
  return index > 0 && words[index - 1].starts_with("--") &&
         words[index - 1].find('=') == std::string::npos;
}

// Only a backend knows which of its flags take a value, so the parser cannot pick out the file.
std::string take_library(std::vector<std::string>& words) {
  auto found = words.end();
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (word->starts_with('-')) continue;
    const bool may_be_value = follows_flag(words, word - words.begin());
    if (!may_be_value || word->ends_with(".so")) found = word;
    if (!may_be_value) break;
  }
  if (found == words.end()) throw CLI::RequiredError("FILE.so");
  auto file = std::move(*found);
  words.erase(found);
  return file;
}

void take_library_and_devices(std::vector<std::string>& words, Trial& trial) {
  std::vector<std::string> flags;
  auto& operands = trial.devices;
  for (std::size_t i = 0; i < words.size(); ++i)
    (words[i].starts_with('-') || follows_flag(words, i) ? flags : operands).push_back(words[i]);
  words = std::move(flags);
  if (!operands.empty() && operands[0].ends_with(".so")) {
    trial.file = operands[0];
    operands.erase(operands.begin());
  } else {
    trial.file = take_library(words);
  }
  if (!operands.empty()) return;
  throw CLI::ValidationError(
      "DEVICE is required; put it right after FILE.so, since a backend's flag takes the next word");
}

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "polydra " POLYDRA_VERSION);
    app_.require_subcommand(1);
    add_serve();
    add_devices();
    add_claims();
    add_report(app_, "doctor", "Diagnose this node, and suggest fixes", help::doctor,
               [this] { return doctor(line_, output_); });
    add_bundle();
    add_config();
    add_backend();
    add_probe();
    actions_[app_.add_subcommand("version", "Print the version")->footer(help::version)] = [] {
      show("polydra " POLYDRA_VERSION "\n");
      return 0;
    };
    app_.footer(help::overview);
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(reversed_words(take_command(argc, argv), argv));
      line_.other = app_.remaining(true);
      return actions_.at(chosen())();
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() != 0 && lacks_command()) return usage_status;
      return app_.exit(error) == 0 ? 0 : usage_status;
    } catch (const UsageError& error) {
      print_note(error.what());
      return usage_status;
    }
  }

 private:
  /// Keeps the command of `backend release` from the parser, and returns how many words are left.
  int take_command(int argc, char** argv) {
    const std::vector<std::string> words(argv, argv + argc);
    const auto dashes = std::ranges::find(words, "--");
    if (dashes == words.end() || argc < 3 || words[1] != "backend" || words[2] != "release")
      return argc;
    command_.assign(dashes + 1, words.end());
    return static_cast<int>(dashes - words.begin());
  }

  [[nodiscard]] const CLI::App* chosen() const {
    const auto* command = &app_;
    while (!command->get_subcommands().empty()) command = command->get_subcommands().front();
    return command;
  }

  /// Returns true if the subcommand is missing or unknown, after printing the valid ones.
  [[nodiscard]] bool lacks_command() const {
    if (actions_.contains(chosen())) return false;
    std::vector<std::string> names;
    for (const auto* command : chosen()->get_subcommands({})) names.push_back(command->get_name());
    const auto words = chosen()->remaining();
    print_note(words.empty() || words[0].starts_with('-')
                   ? fmt::format("start with one of the commands {}; see --help", join(names))
                   : fmt::format("unknown command {}; the nearest is {}", quote(words[0]),
                                 nearest_command(words[0], names)));
    return true;
  }

  /// Someone who types "reset" means "devices reset".
  [[nodiscard]] std::string nearest_command(const std::string& word,
                                            const std::vector<std::string>& names) const {
    for (const auto* group : chosen()->get_subcommands({})) {
      for (const auto* command : group->get_subcommands({})) {
        if (command->get_name() == word) return group->get_name() + " " + word;
      }
    }
    return nearest(word, names);
  }

  /// Adds a command that takes every setting. Its help hides them if `settings_group` is empty.
  CLI::App& add(CLI::App& parent, const char* name, const char* summary, const char* footer,
                std::function<int()> action, const std::string& settings_group = "") {
    auto& command = *parent.add_subcommand(name, summary);
    command.require_subcommand(0, 1)->allow_extras(false)->footer(footer);
    add_settings(command, line_, settings_group);
    actions_[&command] = std::move(action);
    return command;
  }

  /// Adds a command that also takes -o and the backends' flags.
  CLI::App& add_report(CLI::App& parent, const char* name, const char* summary, const char* footer,
                       std::function<int()> action, const std::string& settings_group = "") {
    auto& command = add(parent, name, summary, footer, std::move(action), settings_group);
    const auto choose = [this](const std::string& word) {
      if (word != "text" && word != "json") {
        throw CLI::ValidationError("--output must be text or json, not " + quote(word));
      }
      output_ = word == "json" ? Output::json : Output::text;
    };
    command.add_option_function<std::string>("-o,--output", choose, "text or json")
        ->type_name("FORMAT");
    return *command.allow_extras();
  }

  CLI::App& add_group(const char* name, const char* summary) {
    return *app_.add_subcommand(name, summary)->require_subcommand(1);
  }

  [[nodiscard]] Config config() const { return load_for_command(line_); }

  void add_serve() {
    const auto action = [this] { return serve(line_); };
    accept_ignored_flags(
        *add(app_, "serve", "Run the node agent", help::serve, action, shown_settings)
             .allow_extras());
  }

  void add_devices() {
    auto& devices = add_report(
        app_, "devices", "List this node's devices, with their health and holders", help::devices,
        [this] { return (watch_ ? watch_devices : list_devices)(config(), filter_, output_); });
    devices.add_flag("-w,--watch", watch_, "List the devices again after each change");
    devices.add_flag("--unhealthy", filter_.unhealthy,
                     "List only the devices that are not healthy");
    devices.add_flag("--cordoned", filter_.cordoned, "List only the devices that are cordoned");
    devices.add_flag("--held", filter_.held, "List only the devices that have a holder");
    devices
        .add_option("--name", filter_.names, "List only this device or backend; may be repeated")
        ->type_name("NAME")
        ->allow_extra_args(false);
    devices.add_flag("-a,--all", filter_.all,
                     "Also list the partitions and trays that no one holds");
    add_for_device(devices, "cordon", "Keep new pods off a device, and off all that overlaps it",
                   help::devices_cordon,
                   [this] { return cordon_device(config(), operand_, reason_); })
        .add_option("--reason", reason_, "Why, for whoever finds the cordon")
        ->type_name("TEXT");
    add_for_device(devices, "uncordon", "Return a cordoned device to service",
                   help::devices_uncordon, [this] { return uncordon_device(config(), operand_); });
    add_for_device(devices, "reset", "Have a device's backend reset it, unless it is in use",
                   help::devices_reset, [this] { return reset_device(config(), operand_); })
        .allow_extras();
    add_for_device(devices, "forget", "Stop publishing a device that was removed permanently",
                   help::devices_forget, [this] { return forget_device(config(), operand_); });
  }

  CLI::App& add_for_device(CLI::App& devices, const char* name, const char* summary,
                           const char* footer, std::function<int()> action) {
    auto& command = add(devices, name, summary, footer, std::move(action));
    command.add_option("NAME", operand_, "The published name, or DRIVER/NAME")->required();
    return command;
  }

  void add_claims() {
    auto& claims = add_report(app_, "claims", "List this node's claims, and why any is stuck",
                              help::claims, [this] { return list_claims(config(), output_); });
    auto& forget = add(
        claims, "forget", "Release a claim whose pods are gone, if the agent has not",
        help::claims_forget, [this] { return forget_claim(config(), operand_, skip_cleanup_); });
    forget.add_option("UID", operand_, "The claim's UID")->required();
    forget.add_flag("--skip-cleanup", skip_cleanup_,
                    "Free its devices without the backend's cleanup");
  }

  void add_bundle() {
    auto& command = add(app_, "bundle", "Write an archive for a bug report, without tenants' names",
                        help::bundle, [this] {
                          return unredacted_ ? print_unredacted_bundle(line_)
                                             : write_node_bundle(line_, operand_);
                        });
    command.allow_extras();
    command.add_option("-f,--file", operand_, "Where to write it; by default standard output")
        ->type_name("FILE");
    // Only the kubectl plugin asks for this, and people should not come upon it.
    command.add_flag("--unredacted", unredacted_)->group("");
  }

  void add_config() {
    accept_ignored_flags(add_report(
        add_group("config", "Work with the configuration"), "check",
        "Validate, and print the effective settings", help::config_check,
        [this] { return check_config(line_, output_); }, shown_settings));
  }

  void add_backend() {
    const auto action = [this] {
      const auto file = take_library(line_.other);
      const auto side_effects = trial_.allow_side_effects ? SideEffects::anywhere
                                : prepare_                ? SideEffects::on_simulated_root
                                                          : SideEffects::nowhere;
      return check_backend(config(), file, side_effects, output_);
    };
    auto& backend = add_group("backend", "Check, try or release a backend");
    auto& check = add_report(backend, "check", "Run the conformance suite on a backend",
                             help::backend_check, action);
    check.formatter(std::make_shared<UsageWithOperands>("FILE.so"));
    check.add_flag("--prepare", prepare_, "Also prepare and reset devices, on a simulated machine");
    check.add_flag("--allow-side-effects", trial_.allow_side_effects,
                   "Like --prepare, but also on this machine's real devices");
    add_backend_try(backend);
    add_backend_release(backend);
  }

  void add_backend_try(CLI::App& backend) {
    auto& command = add_report(backend, "try", "Prepare and unprepare devices, and show each call",
                               help::backend_try, [this] {
                                 take_library_and_devices(line_.other, trial_);
                                 return try_backend(config(), trial_, output_);
                               });
    command.formatter(std::make_shared<UsageWithOperands>("FILE.so DEVICE..."));
    const auto take_parameter = [this](const std::string& word) {
      const auto equals = word.find('=');
      if (equals == 0 || equals == std::string::npos)
        throw CLI::ValidationError("--parameter must be KEY=VALUE, not " + quote(word));
      trial_.parameters[word.substr(0, equals)] = word.substr(equals + 1);
    };
    command.add_option("--parameter", "A parameter of the claim's config; may be repeated")
        ->type_name("KEY=VALUE")
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->each(take_parameter);
    command.add_flag("--reset", trial_.reset,
                     "After unprepare, have the backend reset each device");
    command.add_flag("--allow-side-effects", trial_.allow_side_effects,
                     "Let the backend change this machine's real devices");
  }

  void add_backend_release(CLI::App& backend) {
    auto& release = add(backend, "release", "Run a command while the agent has a backend closed",
                        help::backend_release, [this] {
                          if (command_.empty()) throw CLI::RequiredError("-- COMMAND");
                          return release_backend(config(), operand_, command_);
                        });
    release.add_option("NAME", operand_, "The backend's name")->required();
    release.formatter(std::make_shared<UsageWithOperands>("NAME -- COMMAND..."));
  }

  void add_probe() {
    add(app_, "probe", "Ask one agent whether it is alive, for a container's probes", help::probe,
        [this] { return probe(config(), ready_); })
        .add_flag("--ready", ready_, "Also fail unless the agent is ready, and say why");
  }

  CLI::App app_{"Hands accelerators of any vendor to containers.", "polydra"};
  std::map<const CLI::App*, std::function<int()>> actions_;
  CommandLine line_;
  Output output_ = Output::text;
  std::string operand_;
  std::string reason_;
  DeviceFilter filter_;
  std::vector<std::string> command_;
  Trial trial_;
  bool prepare_ = false;
  bool skip_cleanup_ = false;
  bool watch_ = false;
  bool ready_ = false;
  bool unredacted_ = false;
};

}  // namespace

Config load_for_command(const CommandLine& line) {
  auto config = load_config(line);
  log::set_level(line.general.contains("log.level") ? config.log_level : log::Level::warning);
  return config;
}

}  // namespace polydra::core

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return polydra::core::Parser().run(argc, argv);
  } catch (const std::exception& error) {
    polydra::core::print_note(error.what());
    return polydra::core::failure_status;
  }
}
