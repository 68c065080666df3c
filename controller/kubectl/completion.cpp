#include "controller/kubectl/completion.hpp"

#include "controller/kubectl/published_states.hpp"
#include "core/base/terminal.hpp"

namespace polydra::controller::kubectl {
namespace {

// A shell waits for the answer.
constexpr Duration completion_time_limit = 5s;

/// Each candidate's description, which may be empty.
using Completions = TextMap;

/// Such as NODE, for both the operand NODE and the flag --node.
std::string value_kind(const CLI::Option& option) {
  return core::upper_case(option.get_single_name());
}

/// Follows the words before the cursor as the parser would, but objects to nothing.
class TypedLine {
 public:
  explicit TypedLine(CLI::App& app) : app_(app) {}

  void take(const std::string& word) {
    if (awaited_ != nullptr) {
      store(*std::exchange(awaited_, nullptr), word);
    } else if (word.starts_with('-')) {
      if (const auto value = take_flag(word)) store(*std::exchange(awaited_, nullptr), *value);
    } else if (command_ == &app_) {
      for (auto* command : app_.get_subcommands({})) {
        if (command->get_name() == word) command_ = command;
      }
    } else if (auto* operand = next_value()) {
      store(*operand, word);
      ++operands_;
    }
  }

  /// Awaits the flag's value, if it takes one. Returns the value if the word has it already.
  std::optional<std::string> take_flag(const std::string& word) {
    const auto name = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
    auto* option = command_->get_option_no_throw(name);
    if (option == nullptr) option = app_.get_option_no_throw(name);
    if (option == nullptr || option->get_items_expected_max() == 0) return std::nullopt;
    awaited_ = option;
    if (word == name) return std::nullopt;
    return word.substr(name.size() + (word[name.size()] == '=' ? 1 : 0));
  }

  [[nodiscard]] bool awaits_value() const { return awaited_ != nullptr; }

  /// The flag or the operand that the next word would be for, or null.
  [[nodiscard]] CLI::Option* next_value() const {
    if (awaited_ != nullptr) return awaited_;
    const auto operands =
        command_->get_options([](const CLI::Option* one) { return one->get_positional(); });
    return operands_ < operands.size() ? operands[operands_] : nullptr;
  }

  [[nodiscard]] std::string value_of_kind(const std::string& kind) const {
    return value_of(values_, kind);
  }

  [[nodiscard]] Completions commands() const {
    Completions found;
    for (const auto* command : command_->get_subcommands({}))
      found[command->get_name()] = command->get_description();
    return found;
  }

  [[nodiscard]] Completions flags() const {
    Completions found;
    for (auto* owner : {&app_, command_}) {
      for (const auto* option : owner->get_options()) {
        if (option->get_group().empty()) continue;
        for (const auto& name : option->get_lnames())
          found["--" + name] = option->get_description();
        for (const auto& name : option->get_snames()) found["-" + name] = option->get_description();
      }
    }
    return found;
  }

 private:
  void store(CLI::Option& option, const std::string& value) {
    values_[value_kind(option)] = value;
    // The global flags say which cluster to ask.
    const auto global = app_.get_options();
    if (std::ranges::count(global, &option) > 0) option.add_result(value)->run_callback();
  }

  CLI::App& app_;
  CLI::App* command_ = &app_;
  CLI::Option* awaited_ = nullptr;
  std::size_t operands_ = 0;
  TextMap values_;
};

Completions undescribed(const std::vector<std::string>& names) {
  Completions found;
  for (const auto& name : names) found[name];
  return found;
}

Completions object_completions(Session& session, const Resource& resource,
                               const std::string& namespace_name) {
  return undescribed(session.api().list(
      resource.with(resources::identity), namespace_name, "",
      [](const Json& object) { return std::optional(parse_meta(object).name); }));
}

Completions device_completions(Session& session, const std::string& node) {
  const auto drivers = list_published_states(session, node)[node];
  std::map<std::string, int> uses;
  for (const auto& [driver, states] : drivers) {
    for (const auto& state : states) ++uses[state.name];
  }
  Completions found;
  for (const auto& [driver, states] : drivers) {
    for (const auto& state : states) {
      found[uses[state.name] > 1 ? driver + "/" + state.name : state.name] =
          fmt::format("{}, {}{}", state.model.empty() ? driver : state.model, state.health,
                      state.cordon ? ", cordoned" : "");
    }
  }
  return found;
}

Completions value_completions(const CLI::Option& option, const TypedLine& line, GlobalFlags flags) {
  // CLI::IsMember adds its choices to the type's name, as in FORMAT:{text,json}.
  const auto type = option.get_type_name();
  if (const auto choices = core::between(type.substr(type.find(':') + 1), "{", "}"))
    return undescribed(core::split(*choices, ','));
  const auto kind = value_kind(option);
  if (kind == "CONTEXT" || kind == "CLUSTER" || kind == "USER")
    return undescribed(core::kubeconfig_names(read_kubeconfigs(flags), core::lower_case(kind)));
  const auto node = line.value_of_kind("NODE");
  if (kind != "NAMESPACE" && kind != "NODE" && kind != "POD" && (kind != "DEVICE" || node.empty()))
    return {};
  flags.may_prompt = false;
  if (flags.request_timeout == Duration()) flags.request_timeout = completion_time_limit;
  Session session(flags);
  if (kind == "DEVICE") return device_completions(session, node);
  if (kind == "POD") return object_completions(session, resources::pods, session.namespace_name());
  return object_completions(session, kind == "NODE" ? resources::nodes : resources::namespaces, "");
}

}  // namespace

void print_completions(CLI::App& app, GlobalFlags& flags, std::vector<std::string> words) {
  constexpr int offer_files = 0;
  constexpr int offer_no_files = 4;
  auto start = words.empty() ? "" : words.back();
  if (!words.empty()) words.pop_back();
  Completions found;
  int directive = offer_no_files;
  try {
    TypedLine line(app);
    for (const auto& word : words) line.take(word);
    // For --flag=value, Cobra's scripts expect the values alone.
    if (!line.awaits_value() && start.starts_with('-') && start.find('=') != std::string::npos)
      start = line.take_flag(start).value_or(start);
    if (!line.awaits_value() && start.starts_with('-')) {
      found = line.flags();
    } else if (const auto* option = line.next_value()) {
      if (option->get_type_name() == "FILE") directive = offer_files;
      found = value_completions(*option, line, flags);
    } else {
      found = line.commands();
    }
  } catch (const std::exception&) {
    // A message would land in the middle of the line that is being typed.
  }
  std::string text;
  for (const auto& [name, description] : found) {
    if (!name.starts_with(start) || core::printable(name) != name) continue;
    text += name + (description.empty() ? "" : "\t" + core::printable(description)) + "\n";
  }
  core::show(fmt::format("{}:{}\n", text, directive));
}

}  // namespace polydra::controller::kubectl
