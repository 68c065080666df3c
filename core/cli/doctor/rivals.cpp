// Checks that no other DRA driver, device plugin or CDI spec offers the same chips.
#include "core/agent/rivals.hpp"

#include "core/base/text.hpp"
#include "core/claims/store/kubelet_checkpoints.hpp"
#include "core/cli/doctor/checks.hpp"
#include "core/frontends/dra/socket_slot.hpp"

namespace polydra::core {
namespace {

using Texts = std::vector<std::string>;

/// Every name under which another program could offer this node's devices.
struct OwnNames {
  std::set<std::string> drivers{};
  std::set<std::string> resources{};
  std::set<std::string> cdi_kinds{};
  std::set<std::string> device_names{};
  /// Maps lower-case PCI addresses and hardware ids to device names.
  TextMap chips{};
};

OwnNames own_names(const NodeFacts& facts) {
  // A shorter id, such as an index, could match an unrelated device.
  constexpr std::size_t min_unique_id_length = 12;
  OwnNames own;
  for (const auto& one : facts.node.report.devices) {
    own.device_names.insert(one.device.name);
    if (one.excluded) continue;
    own.drivers.insert(one.driver);
    for (const auto& id : {one.device.pci_address, one.device.hardware_id}) {
      if (id.size() >= min_unique_id_length) own.chips.emplace(lower_case(id), one.device.name);
    }
    const auto described = facts.descriptions.find(one.backend);
    if (described == facts.descriptions.end()) continue;
    own.drivers.insert(described->second.driver_name);
    own.resources.insert(
        resource_name_of(one.device, usual_resource(described->second, one.driver)));
    own.cdi_kinds.insert(described->second.cdi_kind);
  }

  own.cdi_kinds.erase("");
  return own;
}

bool is_served_by_agent(const NodeFacts& facts, const std::string& driver) {
  return facts.config.mode == Mode::dra && facts.node.agent != AgentState::absent &&
         std::ranges::count(facts.node.report.backends, driver, &BackendReport::driver) > 0;
}

class ConflictSearch {
 public:
  explicit ConflictSearch(const NodeFacts& facts) : facts_(facts), own_(own_names(facts)) {}

  Findings run() {
    if (own_.drivers.empty()) return {skipped("this node offers no device")};
    const bool standalone = facts_.config.mode == Mode::standalone;
    Texts errors;
    for (const auto search : {&ConflictSearch::search_sockets, &ConflictSearch::search_slices,
                              &ConflictSearch::search_plugins, &ConflictSearch::search_specs}) {
      try {
        (this->*search)();
      } catch (const Error& error) {
        errors.emplace_back(error.what());
      }
    }
    Findings findings;
    add_all(findings, Outcome::failed, drivers_,
            "Two pods could get the same chip. Remove the other driver from this node "
            "and delete its slices, or disable Polydra's backend.");
    add_all(
        findings, Outcome::failed, plugins_,
        "Two pods could get the same chip. Remove the device plugin from this "
        "node and wait for the pods that use its devices to end, or disable Polydra's backend.");
    add_all(
        findings, Outcome::failed, specs_,
        "A runtime cannot resolve a name that two files in one directory define. Delete the other "
        "file, and stop the program that writes it.");
    add_all(findings, Outcome::warning, possible_,
            "If the other program serves the same chips, remove it from this node, or disable "
            "Polydra's backend.");
    if (!errors.empty()) findings.push_back(not_checked(join(errors, "; ")));
    return or_else(findings, ok(standalone ? "no other CDI spec, driver or plugin has these devices"
                                           : "no other driver or plugin offers these devices"));
  }

 private:
  void search_sockets() {
    for (const auto& driver : own_.drivers) {
      const auto directory = facts_.config.kubernetes.plugins_dir / driver;
      for (const auto& name : list_directory(directory)) {
        if (!name.ends_with(".sock")) continue;
        // The agent serves dra.sock or dra-N.sock, and reports it if another driver has taken one.
        const auto slot = between(name, "dra", ".sock");
        if (slot && slot->size() <= 2 && is_served_by_agent(facts_, driver) &&
            std::ranges::count(facts_.node.report.rival_sockets, (directory / name).native()) ==
                0) {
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

  [[nodiscard]] std::optional<std::string> own_chip_in(const Slice& slice) const {
    for (const auto& device : slice.devices) {
      for (const auto& attribute : device.attributes) {
        const auto found = own_.chips.find(lower_case(attribute.second.text));
        if (found != own_.chips.end()) return found->second;
      }
    }
    return std::nullopt;
  }

  void search_slices() {
    const auto mode = facts_.config.mode;
    if (!facts_.cluster.slices) {
      if (mode != Mode::dra) return;
      throw Error("the API server did not list this node's slices");
    }
    for (const auto& [driver, slice] : *facts_.cluster.slices) {
      if (slice.devices.empty() || (slice.ours && mode == Mode::dra)) continue;
      if (own_.drivers.contains(driver)) {
        drivers_.push_back(fmt::format("the ResourceSlice {} offers devices of {}, and is {}",
                                       slice.name, driver,
                                       slice.ours ? "from an agent in DRA mode" : "not Polydra's"));
      } else if (const auto chip = own_chip_in(slice)) {
        drivers_.push_back(fmt::format("the DRA driver {} also offers {}, in the ResourceSlice {}",
                                       driver, *chip, slice.name));
      }
    }
  }

  void classify_plugin(const std::string& resource, const Texts& ids) {
    const auto is_own = [&](const auto& id) { return own_.device_names.contains(id); };
    const auto chip = std::ranges::find_if(
        ids, [&](const auto& id) { return own_.chips.contains(lower_case(id)); });
    const auto domain = resource.substr(0, resource.find('/') + 1);
    if (own_.resources.contains(resource)) {
      const bool is_agent =
          facts_.config.mode == Mode::device_plugin && std::ranges::all_of(ids, is_own);
      if (!is_agent) plugins_.push_back("another device plugin offers " + resource);
    } else if (chip != ids.end()) {
      plugins_.push_back(fmt::format("a device plugin also offers {}, as {}",
                                     own_.chips.at(lower_case(*chip)), resource));
    } else if (!domain.empty() && std::ranges::any_of(own_.resources, [&](const auto& own) {
                 return own.starts_with(domain);
               })) {
      possible_.push_back("a device plugin of the same vendor offers " + resource);
    }
  }

  // The Node's status wins, because the checkpoint keeps a plugin for minutes after it exits.
  void search_plugins() {
    const auto& node = facts_.cluster.node;
    std::map<std::string, Texts> plugins;
    try {
      plugins = read_registered_devices(facts_.config.kubernetes);
    } catch (const Error&) {
      if (!node) throw;
    }
    if (node) {
      for (const auto& resource : node->allocatable) classify_plugin(resource, plugins[resource]);
      return;
    }
    for (const auto& [resource, ids] : plugins) {
      if (!ids.empty()) classify_plugin(resource, ids);
    }
    const auto& directory = facts_.config.kubernetes.device_plugins_dir;
    if (facts_.config.mode != Mode::standalone && !stamp_of(directory)) {
      throw SystemError("see", directory.native());
    }
  }

  void search_specs() {
    if (facts_.config.mode != Mode::standalone) return;
    for (const auto& kind : own_.cdi_kinds) {
      for (const auto& spec : foreign_specs(facts_.config, kind)) {
        (spec.parent_path() == facts_.config.cdi_dir ? specs_ : possible_)
            .push_back(fmt::format("{} also defines {}", spec.native(), kind));
      }
    }
  }

  const NodeFacts& facts_;
  const OwnNames own_;
  Texts drivers_;
  Texts plugins_;
  Texts specs_;
  Texts possible_;
};

}  // namespace

Findings check_rivals(const NodeFacts& facts) { return ConflictSearch(facts).run(); }

}  // namespace polydra::core
