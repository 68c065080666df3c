#include "nvidia/rules/labels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <polydra/common/text.hpp>

#include "nvidia/rules/devices.hpp"

namespace polydra::nvidia {
namespace {

/// Keeps letters, digits and -_., and puts a hyphen between words.
std::string label_text(std::string_view text) {
  std::string value;
  for (const auto part : common::split(text, ' ')) {
    std::string word(part);
    std::erase_if(word, [](unsigned char c) {
      return c > 127 || (std::isalnum(c) == 0 && c != '-' && c != '_' && c != '.');
    });
    if (!word.empty()) value += (value.empty() ? "" : "-") + word;
  }
  return value;
}

const char* family_of(int major, int minor) {
  if (major == 7) return minor < 5 ? "volta" : "turing";
  if (major == 8) return minor < 9 ? "ampere" : "ada-lovelace";
  static const std::map<int, const char*> others{{3, "kepler"},     {5, "maxwell"},
                                                 {6, "pascal"},     {9, "hopper"},
                                                 {10, "blackwell"}, {12, "blackwell"}};
  return others.contains(major) ? others.at(major) : "undefined";
}

class Labeller {
 public:
  Labeller(const Machine& machine, const Settings& settings)
      : machine_(machine), settings_(settings) {}

  Host::Labels run(const Platform& platform) {
    add_versions();
    add_node(platform);
    add_whole_gpus();
    if (settings_.mig_strategy != MigStrategy::none) add_mig_devices();
    return labels_;
  }

 private:
  template <class Value>
  void set(const std::string& name, const Value& value) {
    labels_["nvidia.com/" + name] = fmt::format("{}", value);
  }

  void add_versions() {
    auto parts = common::split(machine_.driver_version, '.');
    parts.resize(3);
    set("cuda.driver-version.full", machine_.driver_version);
    set("cuda.driver-version.revision", parts[2]);
    set("cuda.driver.rev", parts[2]);
    for (const std::string prefix : {"cuda.driver-version.", "cuda.driver."}) {
      set(prefix + "major", parts[0]);
      set(prefix + "minor", parts[1]);
    }
    if (!machine_.cuda_version) return;
    const int major = *machine_.cuda_version / 1000;
    const int minor = *machine_.cuda_version % 1000 / 10;
    set("cuda.runtime-version.full", fmt::format("{}.{}", major, minor));
    for (const std::string prefix : {"cuda.runtime-version.", "cuda.runtime."}) {
      set(prefix + "major", major);
      set(prefix + "minor", minor);
    }
  }

  void add_node(const Platform& platform) {
    const auto any = [&](const auto& test) { return std::ranges::any_of(machine_.gpus, test); };
    set("mig.capable", any([](const Gpu& gpu) { return gpu.mig_mode != MigMode::unsupported; }));
    set("vgpu.present", any([](const Gpu& gpu) { return gpu.properties.is_vgpu; }));
    set("mps.capable", false);
    const auto product = label_text(platform.product_name);
    set("gpu.machine", product.empty() ? "unknown" : product);
    const auto all_are = [&](std::int64_t one) { return platform.pci_classes == std::set{one}; };
    set("gpu.mode", all_are(0x0302) ? "compute" : all_are(0x0300) ? "graphics" : "unknown");
    std::set<std::string> cliques;
    for (const auto& gpu : machine_.gpus) cliques.insert(gpu.fabric.clique);
    cliques.erase("");
    if (cliques.size() == 1) set("gpu.clique", *cliques.begin());
  }

  void add_resource(const std::string& resource, const std::string& product, std::int64_t count) {
    const bool is_shared = settings_.shares > 1;
    set(resource + ".product",
        label_text(product) + (is_shared && !settings_.rename_shared ? "-SHARED" : ""));
    set(resource + ".count", count);
    set(resource + ".replicas", settings_.shares);
    set(resource + ".sharing-strategy", is_shared ? "time-slicing" : "none");
  }

  // These labels have room for one model, so they describe the first.
  void add_whole_gpus() {
    const auto first = std::ranges::find_if(
        machine_.gpus, [](const Gpu& gpu) { return !gpu.properties.product.empty(); });
    if (first == machine_.gpus.end()) return;
    const auto& model = first->properties;
    add_resource("gpu", model.product, std::ranges::count_if(machine_.gpus, [&](const Gpu& gpu) {
                   return gpu.properties.product == model.product;
                 }));
    if (model.memory) set("gpu.memory", *model.memory / mib);
    if (!model.compute_capability) return;
    const auto [major, minor] = *model.compute_capability;
    set("gpu.compute.major", major);
    set("gpu.compute.minor", minor);
    set("gpu.family", family_of(major, minor));
  }

  void add_mig_devices() {
    const bool is_single = mig_strategy_of(machine_, settings_) == MigStrategy::single;
    set("mig.strategy", is_single ? "single" : "mixed");
    std::map<std::string, std::int64_t> counts;
    for (const auto& gpu : machine_.gpus) {
      for (const auto& offer : offers_of(gpu, settings_)) {
        if (!offer.is_mig() || offer.on_demand) continue;
        const auto resource = is_single ? "gpu" : mig_resource(offer);
        add_resource(resource, gpu.properties.product + " MIG " + mig_resource(offer).substr(4),
                     ++counts[resource]);
        set(resource + ".memory", offer.profile->memory / mib);
        set(resource + ".multiprocessors", offer.compute->multiprocessors);
        set(resource + ".slices.gi", offer.profile->slices);
        set(resource + ".slices.ci", offer.compute->slices);
        for (const auto& engine : engines)
          set(resource + "." + engine.label, offer.profile->*engine.count);
      }
    }
  }

  const Machine& machine_;
  const Settings& settings_;
  Host::Labels labels_;
};

}  // namespace

Host::Labels node_labels(const Machine& machine, const Settings& settings,
                         const Platform& platform) {
  return machine.gpus.empty() ? Host::Labels() : Labeller(machine, settings).run(platform);
}

}  // namespace polydra::nvidia
