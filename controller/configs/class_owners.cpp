#include "controller/configs/class_owners.hpp"

namespace polydra::controller {

void ClassOwners::freeze(const AcceleratorConfig& config, const Objects<StoredClass>& stored) {
  for (const auto& [name, one] : stored) {
    if (one->is_ours() && one->meta.is_owned_by(config.meta.uid))
      frozen_.try_emplace(name,
                          Frozen{one->meta.annotation(class_digest_annotation), config.meta.name});
  }
}

void ClassOwners::require_agreement(const std::map<std::string, ClassSpec>& classes) const {
  for (const auto& [name, spec] : classes) {
    if (const auto kept = frozen_.find(name);
        kept != frozen_.end() && kept->second.digest != spec.digest()) {
      throw InvalidSpec(
          "the config {} defines the DeviceClass {} differently, and is held back; fix that config "
          "first",
          kept->second.config, name);
    }
    const auto earlier = wanted_.find(name);
    if (earlier == wanted_.end() || earlier->second.spec == spec) continue;
    throw InvalidSpec(
        "the older config {} defines the DeviceClass {} differently; make their deviceClasses "
        "agree",
        earlier->second.owners.front().name, name);
  }
}

void ClassOwners::add(const AcceleratorConfig& config,
                      const std::map<std::string, ClassSpec>& classes) {
  in_force_.insert(config.meta.uid);
  for (const auto& [name, spec] : classes)
    wanted_.try_emplace(name, WantedClass{spec})
        .first->second.owners.push_back(config.as_owner(false));
}

std::vector<Owner> ClassOwners::held_back(const StoredClass& stored,
                                          const Objects<AcceleratorConfig>& configs) const {
  auto owners = stored.meta.owners;
  std::erase_if(owners, [&](const Owner& owner) {
    const auto config = configs.find(owner.name);
    return in_force_.contains(owner.uid) || config == configs.end() ||
           config->second->meta.uid != owner.uid;
  });
  return owners;
}

std::map<std::string, WantedClass> ClassOwners::to_apply(
    const Objects<StoredClass>& stored, const Objects<AcceleratorConfig>& configs) const {
  auto classes = wanted_;
  for (const auto& [name, one] : stored) {
    if (!one->is_ours() || one->meta.deleting) classes.erase(name);
    if (!classes.contains(name)) continue;
    for (auto& owner : held_back(*one, configs)) {
      if (!configs.at(owner.name)->meta.deleting) classes[name].owners.push_back(std::move(owner));
    }
  }
  return classes;
}

std::vector<Meta> ClassOwners::to_delete(const Objects<StoredClass>& stored,
                                         const Objects<AcceleratorConfig>& configs) const {
  std::vector<Meta> unwanted;
  for (const auto& [name, one] : stored) {
    const auto& owners = one->meta.owners;
    const bool given_up = std::ranges::any_of(
        owners, [&](const Owner& owner) { return in_force_.contains(owner.uid); });
    if (one->is_ours() && given_up && !wanted_.contains(name) && held_back(*one, configs).empty())
      unwanted.push_back(one->meta);
  }
  return unwanted;
}

}  // namespace polydra::controller
