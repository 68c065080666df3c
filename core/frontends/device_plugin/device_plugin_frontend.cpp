#include "core/frontends/device_plugin/device_plugin_frontend.hpp"

namespace polydra::core {
namespace {

std::vector<std::string> stranding_problems(const std::vector<Record>& stranded) {
  if (stranded.empty()) return {};
  const auto& claim = stranded.front().claim;
  return {fmt::format(
      "dra mode has prepared claim {}{}, whose pods can end only in that mode; go back to it and "
      "drain the node, or if the pods are gone, run polydra claims forget {}",
      claim.label(), stranded.size() > 1 ? fmt::format(" and {} more", stranded.size() - 1) : "",
      claim.uid)};
}

}  // namespace

DevicePluginFrontend::DevicePluginFrontend(const FrontendParts& parts)
    : context_(parts.context), allocator_(parts.context, parts.claims) {
  // Our own sockets come and go with each failed attempt, which must not cause the next.
  parts.watcher.add(context_.config.kubernetes.device_plugins_dir, PathWatcher::Writes::ignore,
                    [this](const auto& entry) {
                      if (!entry.starts_with("polydra-") || problems().empty()) worker_.wake();
                    });
  worker_.start("serving " + context_.driver, [this](const auto&) { return step(); });
}

void DevicePluginFrontend::set_role(Role role) {
  if (role_.exchange(role) != role) worker_.wake();
}

std::vector<std::string> DevicePluginFrontend::problems() {
  auto problems = problems_.get();
  if (auto failure = accept_failure_.get()) problems.push_back(std::move(*failure));
  return problems;
}

void DevicePluginFrontend::stop_offering() {
  worker_.stop();
  servers_.clear();
}

TimePoint DevicePluginFrontend::step() {
  if (const auto backend = context_.backend.get()) {
    usual_resource_ = usual_resource(backend->description(), context_.driver);
  }
  // An agent that is not ready stops a rolling update before it strands other nodes' pods too.
  auto problems = stranding_problems(allocator_.dra_claims());
  if (role_ == Role::standby) {
    problems_.set(problems);
    return problems.empty() ? never : after(retry_.next());
  }
  if (role_ != Role::leader || usual_resource_.empty()) return never;

  const auto offers = plugin_offers(*context_.inventory.snapshot(), usual_resource_);
  std::erase_if(servers_, [&](const auto& entry) {
    return !offers.contains(entry.first) || !entry.second.is_registered();
  });
  for (const auto& offer : offers) {
    try {
      if (!servers_.contains(offer.first)) serve(offer.first);
    } catch (const Error& error) {
      problems.emplace_back(error.what());
    }
  }
  problems_.set(problems);
  if (problems.empty()) retry_.reset();
  return problems.empty() ? never : after(retry_.next());
}

void DevicePluginFrontend::serve(const std::string& resource) {
  servers_.try_emplace(resource, DevicePluginParts{context_.config.kubernetes.device_plugins_dir,
                                                   resource, usual_resource_, allocator_,
                                                   context_.inventory, accept_failure_});
  log::info("{}: registered with the kubelet as {}", context_.driver, resource);
}

}  // namespace polydra::core
