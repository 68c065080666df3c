#include "controller/wiring/value_template.hpp"

namespace polydra::controller::wiring {
namespace {

enum class TakesPort { no, optionally, always };

const std::map<std::string, std::pair<Fact, TakesPort>>& facts_by_name() {
  static const std::map<std::string, std::pair<Fact, TakesPort>> facts{
      {"rank", {Fact::rank, TakesPort::no}},
      {"world_size", {Fact::world_size, TakesPort::no}},
      {"hosts", {Fact::hosts, TakesPort::optionally}},
      {"coordinator", {Fact::coordinator, TakesPort::no}},
      {"slice", {Fact::slice, TakesPort::no}},
      {"slices", {Fact::slices, TakesPort::no}},
      {"slices_coordinator", {Fact::slices_coordinator, TakesPort::no}},
      {"slice_rank", {Fact::slice_rank, TakesPort::no}},
      {"slice_size", {Fact::slice_size, TakesPort::no}},
      {"slice_hosts", {Fact::slice_hosts, TakesPort::optionally}},
      {"slice_process", {Fact::slice_process, TakesPort::no}},
      {"slice_addresses", {Fact::slice_addresses, TakesPort::always}},
      {"port", {Fact::port, TakesPort::always}},
      {"host", {Fact::host, TakesPort::no}},
      {"job", {Fact::job, TakesPort::no}},
      {"namespace", {Fact::namespace_name, TakesPort::no}},
  };
  return facts;
}

Placeholder parse_placeholder(std::string_view text) {
  const auto colon = text.find(':');
  const std::string name(text.substr(0, colon));
  const auto found = facts_by_name().find(name);
  if (found == facts_by_name().end()) {
    std::vector<std::string> names;
    for (const auto& fact : facts_by_name()) names.push_back(fact.first);
    throw Error("{} is not a fact; the nearest is {}", quote(name), core::nearest(name, names));
  }
  const auto [fact, takes_port] = found->second;
  if (colon == std::string_view::npos) {
    if (takes_port == TakesPort::always) throw Error("{0} needs a port: ${{{0}:8471}}", name);
    return {fact};
  }
  if (takes_port == TakesPort::no) throw Error("{} takes no port; write it after the }}", name);
  const auto port = core::parse_int(text.substr(colon + 1));
  if (!port || *port < 1 || *port > 65535)
    throw Error("the port of {} must be from 1 to 65535", name);
  return {fact, port};
}

}  // namespace

ValueTemplate::ValueTemplate(std::string_view text) {
  while (!text.empty()) {
    if (text.starts_with("$${")) {
      tail_ += "${";
      text.remove_prefix(3);
    } else if (text.starts_with("${")) {
      const auto end = text.find('}');
      if (end == std::string_view::npos) throw Error("{} lacks its }}", quote(text));
      parts_.emplace_back(std::exchange(tail_, {}), parse_placeholder(text.substr(2, end - 2)));
      text.remove_prefix(end + 1);
    } else {
      tail_ += text.front();
      text.remove_prefix(1);
    }
  }
}

std::string ValueTemplate::filled(const std::function<std::string(Placeholder)>& value_of) const {
  std::string text;
  for (const auto& [before, placeholder] : parts_) text += before + value_of(placeholder);
  return text + tail_;
}

}  // namespace polydra::controller::wiring
