// Others that hand out the same chips.
#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/cli/doctor/evidence.hpp"
#include "core/frontends/dra/socket_slot.hpp"

namespace polydra::core {
namespace {

using Texts = std::vector<std::string>;

/// What Polydra offers here, by each name that someone else might use for it.
struct Ours {
  std::set<std::string> drivers{};
  std::set<std::string> resources{};
  std::set<std::string> cdi_kinds{};
  std::set<std::string> device_names{};
  /// PCI addresses and hardware ids, in lower case, to the device's name.
  TextMap chips{};
};

Ours what_is_ours(const Evidence& evidence) {
  // A shorter id, such as an index, could be anybody's.
  constexpr std::size_t shortest_telling_id = 12;
  Ours ours;
  for (const auto& one : evidence.node.report.devices) {
    ours.device_names.insert(one.device.name);
    if (one.excluded) continue;
    ours.drivers.insert(one.driver);
    for (const auto& id : {one.device.pci_address, one.device.hardware_id}) {
      if (id.size() >= shortest_telling_id) ours.chips.emplace(lower_case(id), one.device.name);
    }
    const auto described = evidence.descriptions.find(one.backend);
    if (described == evidence.descriptions.end()) continue;
    ours.drivers.insert(described->second.driver_name);
    ours.resources.insert(
        resource_name_of(one.device, usual_resource(described->second, one.driver)));
    ours.cdi_kinds.insert(described->second.cdi_kind);
  }

  ours.cdi_kinds.erase("");
  return ours;
}

bool is_served_by_agent(const Evidence& evidence, const std::string& driver) {
  const auto& backends = evidence.node.report.backends;
  return evidence.config.mode == Mode::dra && evidence.node.agent != AgentState::absent &&
         std::any_of(backends.begin(), backends.end(),
                     [&](const auto& backend) { return backend.driver == driver; });
}

class Search {
 public:
  explicit Search(const Evidence& evidence) : evidence_(evidence), ours_(what_is_ours(evidence)) {}

  Findings run() {
    if (ours_.drivers.empty()) return {skipped("there is no device to contend for")};
    const bool standalone = evidence_.config.mode == Mode::standalone;
    Texts unseen;
    for (const auto look : {&Search::look_at_sockets, &Search::look_at_slices,
                            &Search::look_at_plugins, &Search::look_at_specs}) {
      try {
        (this->*look)();
      } catch (const Error& error) {
        unseen.emplace_back(error.what());
      }
    }
    Findings findings;
    add_all(findings, Outcome::failed, drivers_,
            "Each would give a chip to a different holder. Remove the other driver from this node "
            "and delete its slices, or disable our backend.");
    add_all(findings, Outcome::failed, plugins_,
            "Each would give a chip to a different holder. Take the device plugin's DaemonSet off "
            "this node and let its pods' work end, or disable our backend.");
    add_all(
        findings, Outcome::failed, specs_,
        "A runtime cannot resolve a name that two files in one directory define. Delete the other "
        "file, and stop what writes it.");
    add_all(findings, Outcome::warning, suspects_,
            "If that serves the same chips, remove it from this node, or disable our backend.");
    if (!unseen.empty()) findings.push_back(unchecked(join(unseen, "; ")));
    return or_else(findings, ok(standalone ? "no other CDI spec, driver or plugin has these devices"
                                           : "no other driver or plugin offers these devices"));
  }

 private:
  void look_at_sockets() {
    for (const auto& driver : ours_.drivers) {
      const auto directory = evidence_.config.kubernetes.plugins_dir / driver;
      for (const auto& name : list_directory(directory)) {
        if (!name.ends_with(".sock")) continue;
        // An agent's own are dra.sock and dra-N.sock, and it says when another has one of those.
        const auto slot = between(name, "dra", ".sock");
        if (slot && slot->size() <= 2 && is_served_by_agent(evidence_, driver) &&
            !agent_complains_of(directory / name)) {
          continue;
        }
        if (::access((directory / name).c_str(), W_OK) != 0 && errno == EACCES) {
          throw SystemError("reach", (directory / name).native());
        }
        if (!is_served(directory / name)) continue;
        drivers_.push_back(fmt::format("another DRA driver named {} is serving {}", driver,
                                       (directory / name).native()));
      }
    }
  }

  [[nodiscard]] bool agent_complains_of(const fs::path& socket) const {
    return std::ranges::count(evidence_.node.report.rival_sockets, socket.native()) > 0;
  }

  [[nodiscard]] std::optional<std::string> our_chip_in(const Slice& slice) const {
    for (const auto& device : slice.devices) {
      for (const auto& attribute : device.attributes) {
        const auto found = ours_.chips.find(lower_case(attribute.second.text));
        if (found != ours_.chips.end()) return found->second;
      }
    }
    return std::nullopt;
  }

  void look_at_slices() {
    const auto mode = evidence_.config.mode;
    if (!evidence_.cluster.slices) {
      if (mode != Mode::dra) return;
      throw Error("the API server did not list this node's slices");
    }
    for (const auto& [driver, slice] : *evidence_.cluster.slices) {
      if (slice.devices.empty() || (slice.ours && mode == Mode::dra)) continue;
      if (ours_.drivers.contains(driver)) {
        drivers_.push_back(fmt::format("the ResourceSlice {} offers devices of {}, and is {}",
                                       slice.name, driver,
                                       slice.ours ? "from an agent in DRA mode" : "not Polydra's"));
      } else if (const auto chip = our_chip_in(slice)) {
        drivers_.push_back(fmt::format("the DRA driver {} also offers {}, in the ResourceSlice {}",
                                       driver, *chip, slice.name));
      }
    }
  }

  /// The ids that each device plugin has registered.
  [[nodiscard]] std::map<std::string, Texts> read_checkpoint() const {
    const auto file =
        evidence_.config.kubernetes.device_plugins_dir / "kubelet_internal_checkpoint";
    const auto checkpoint = parse_json(read_file(file, 64 * mib).value_or("{}"), file.native());
    const auto& registered = member(member(checkpoint, "Data"), "RegisteredDevices");
    std::map<std::string, Texts> plugins;
    for (const auto& plugin : registered.items())
      plugins[plugin.key()] = texts_of(registered, plugin.key());
    return plugins;
  }

  void judge_plugin(const std::string& resource, const Texts& ids) {
    const auto is_own = [&](const auto& id) { return ours_.device_names.contains(id); };
    const auto chip = std::find_if(ids.begin(), ids.end(), [&](const auto& id) {
      return ours_.chips.contains(lower_case(id));
    });
    const auto domain = resource.substr(0, resource.find('/') + 1);
    if (ours_.resources.contains(resource)) {
      const bool is_us = evidence_.config.mode == Mode::device_plugin &&
                         std::all_of(ids.begin(), ids.end(), is_own);
      if (!is_us) plugins_.push_back("another device plugin offers " + resource);
    } else if (chip != ids.end()) {
      plugins_.push_back(fmt::format("a device plugin also offers {}, as {}",
                                     ours_.chips.at(lower_case(*chip)), resource));
    } else if (!domain.empty() &&
               std::any_of(ours_.resources.begin(), ours_.resources.end(),
                           [&](const auto& own) { return own.starts_with(domain); })) {
      suspects_.push_back("a device plugin of the same vendor offers " + resource);
    }
  }

  // The Node is the more current: the checkpoint keeps a plugin for minutes after it has left.
  void look_at_plugins() {
    const auto& node = evidence_.cluster.node;
    std::map<std::string, Texts> plugins;
    try {
      plugins = read_checkpoint();
    } catch (const Error&) {
      if (!node) throw;
    }
    if (node) {
      for (const auto& resource : node->allocatable) judge_plugin(resource, plugins[resource]);
      return;
    }
    for (const auto& [resource, ids] : plugins) {
      if (!ids.empty()) judge_plugin(resource, ids);
    }
    const auto& directory = evidence_.config.kubernetes.device_plugins_dir;
    if (evidence_.config.mode != Mode::standalone && !stamp_of(directory)) {
      throw SystemError("see", directory.native());
    }
  }

  // Specs are JSON or YAML, and in both the kind follows its key on the same line.
  void look_at_specs() {
    if (evidence_.config.mode != Mode::standalone) return;
    const auto& own_dir = evidence_.config.cdi_dir;
    for (const auto& directory : std::set{own_dir, evidence_.config.host_root / "etc/cdi"}) {
      for (const auto& name : list_directory(directory)) {
        if (name.starts_with("polydra-") || !(name.ends_with(".json") || name.ends_with(".yaml"))) {
          continue;
        }
        auto text = read_file(directory / name, 16 * mib).value_or("");
        std::erase_if(text, [](char c) { return c == ' ' || c == '"' || c == '\'' || c == '\r'; });
        text = replaced(replaced(text, ',', '\n'), '}', '\n') + '\n';
        for (const auto& kind : ours_.cdi_kinds) {
          if (text.find("kind:" + kind + '\n') == std::string::npos) continue;
          (directory == own_dir ? specs_ : suspects_)
              .push_back(fmt::format("{} also defines {}", (directory / name).native(), kind));
        }
      }
    }
  }

  const Evidence& evidence_;
  const Ours ours_;
  Texts drivers_;
  Texts plugins_;
  Texts specs_;
  Texts suspects_;
};

}  // namespace

Findings check_rivals(const Evidence& evidence) { return Search(evidence).run(); }

}  // namespace polydra::core
