// Which configs a DeviceClass is kept for.
#pragma once

#include "controller/configs/accelerator_config.hpp"
#include "controller/configs/catalog.hpp"
#include "controller/runtime/cache.hpp"

namespace polydra::controller {

struct StoredClass {
  Meta meta;

  /// A class that someone else made gets no owner reference, or deleting the config would delete
  /// it.
  [[nodiscard]] bool is_ours() const { return meta.label(managed_by_label) == field_manager; }

  static Watched watched() { return {resources::device_classes}; }
  static std::optional<StoredClass> parse(const Json& object) {
    return StoredClass{parse_meta(object)};
  }
  bool operator==(const StoredClass&) const = default;
};

struct WantedClass {
  ClassSpec spec;
  std::vector<Owner> owners{};
};

/// The classes of the configs that are in force, gathered one config at a time.
class ClassOwners {
 public:
  /// Keeps the config's stored classes as they are, since its agents and pods go on using them.
  void freeze(const AcceleratorConfig& config, const Objects<StoredClass>& stored);
  /// Throws InvalidSpec if an earlier config, or a frozen one, defines one of them differently.
  void require_agreement(const std::map<std::string, ClassSpec>& classes) const;
  void add(const AcceleratorConfig& config, const std::map<std::string, ClassSpec>& classes);

  /// A config that is held back keeps its share of the classes that it has.
  [[nodiscard]] std::map<std::string, WantedClass> to_apply(
      const Objects<StoredClass>& stored, const Objects<AcceleratorConfig>& configs) const;
  /// The classes that their last owner no longer wants. Where that owner is deleted instead, the
  /// garbage collector acts, so that --cascade=orphan works.
  [[nodiscard]] std::vector<Meta> to_delete(const Objects<StoredClass>& stored,
                                            const Objects<AcceleratorConfig>& configs) const;

 private:
  [[nodiscard]] std::vector<Owner> held_back(const StoredClass& stored,
                                             const Objects<AcceleratorConfig>& configs) const;

  struct Frozen {
    std::string digest;
    std::string config;
  };

  std::map<std::string, WantedClass> wanted_;
  std::map<std::string, Frozen> frozen_;
  /// By UID.
  std::set<std::string> in_force_;
};

}  // namespace polydra::controller
