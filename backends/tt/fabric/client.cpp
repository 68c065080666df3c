#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>

#include <algorithm>
#include <chrono>
#include <polydra/common/text.hpp>
#include <stdexcept>

#include "agent.grpc.pb.h"
#include "controller.grpc.pb.h"
#include "tt/fabric/topology.hpp"

namespace polydra::tt {
namespace {

using namespace std::chrono_literals;
namespace wire = fabricmanager::agent;
namespace controller = fabricmanager::orchestrator;

// Asking afresh finds a dead connection without keepalive pings, which servers may punish.
constexpr auto watch_timeout = 60s;
constexpr auto get_timeout = 10s;

template <class Call>
grpc::Status within(std::chrono::seconds limit, const std::stop_token& stop, const Call& call) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + limit);
  const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
  return call(context);
}

// Each call has a channel of its own, and so looks the address up again.
std::shared_ptr<grpc::Channel> new_channel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Otherwise a new channel inherits the back-off of the last one.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

[[noreturn]] void throw_unanswered(const grpc::Status& status) {
  const auto cause = status.error_message();
  throw std::runtime_error("it does not answer" + (cause.empty() ? "" : " (" + cause + ")"));
}

void follow_agent(const std::string& address, const std::stop_token& stop,
                  const OnAnswer& on_answer) {
  const auto agent = wire::AgentService::NewStub(new_channel(address));
  wire::Answer answer;
  bool answered = false;
  const auto pass_on = [&] {
    answered = true;
    answer.DiscardUnknownFields();
    on_answer(answer.SerializeAsString());
  };
  auto status = within(watch_timeout, stop, [&](grpc::ClientContext& context) {
    const auto stream = agent->WatchTopology(&context, {});
    while (stream->Read(&answer)) pass_on();
    return stream->Finish();
  });
  if (status.error_code() == grpc::StatusCode::UNIMPLEMENTED) {
    status = within(get_timeout, stop, [&](grpc::ClientContext& context) {
      return agent->GetTopology(&context, {}, &answer);
    });
    if (status.ok()) pass_on();
  }
  const bool ended_well = status.ok() || status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED;
  if ((answered && ended_well) || stop.stop_requested()) return;
  throw_unanswered(status);
}

std::vector<Link> to_links(const google::protobuf::RepeatedPtrField<wire::Link>& given) {
  std::vector<Link> links;
  links.reserve(given.size());
  for (const auto& link : given) {
    links.push_back({link.own_id(), link.own_channel(), link.peer_id(), link.peer_channel()});
  }
  return links;
}

Topology decode_topology(const std::string& bytes) {
  wire::Answer answer;
  if (!answer.ParseFromString(bytes)) throw std::runtime_error("its answer is not a topology");
  const auto& host = answer.host();
  if (!host.error().empty()) throw std::runtime_error("its discovery failed: " + host.error());
  if (answer.status() != 0 || host.asics().empty()) {
    throw std::runtime_error("it has discovered no chips yet");
  }
  Topology topology{.links = to_links(host.links()),
                    .exits = to_links(host.exits()),
                    .knows_links = host.method() != wire::SYSFS,
                    .is_galaxy_revision_c = host.quirks().galaxy_revision_c()};
  for (const auto& asic : host.asics()) {
    topology.asics.push_back({.unique_id = asic.unique_id(),
                              .chip_id = asic.chip_id(),
                              .tray_id = asic.tray_id(),
                              .location = asic.location(),
                              .memory = asic.memory_bytes(),
                              .arch = asic.arch(),
                              .on_pci = asic.on_pci(),
                              .address = asic.pci_address()});
  }
  return topology;
}

/// The controller knows a host by its host name, which may have a domain or capitals that its
/// node's name lacks.
const controller::Host* find_host(const controller::Summary& summary, const std::string& name) {
  const auto short_name = [](const std::string& full) {
    return common::lower(full.substr(0, full.find('.')));
  };
  std::vector<const controller::Host*> similar;
  for (const auto& host : summary.hosts()) {
    if (host.name() == name) return &host;
    if (short_name(host.name()) == short_name(name)) similar.push_back(&host);
  }
  return similar.size() == 1 ? similar.front() : nullptr;
}

const controller::Group& group_with(
    const std::string& host, const google::protobuf::RepeatedPtrField<controller::Group>& groups) {
  for (const auto& group : groups) {
    if (std::ranges::count(group.hosts(), host) > 0) return group;
  }
  return controller::Group::default_instance();
}

void ask_controller(const std::string& address, const std::string& host_name,
                    const std::stop_token& stop, const OnAnswer& on_answer) {
  const auto service = controller::FabricManagerService::NewStub(new_channel(address));
  controller::Question question;
  question.set_source(controller::BOTH);
  controller::Summary summary;
  const auto status = within(get_timeout, stop, [&](grpc::ClientContext& context) {
    return service->QueryTopologySummary(&context, question, &summary);
  });
  if (stop.stop_requested()) return;
  if (!status.ok()) throw_unanswered(status);
  controller::Summary own_part;
  if (const auto* host = find_host(summary, host_name)) {
    *own_part.add_hosts() = *host;
    *own_part.add_groups() = group_with(host->name(), summary.groups());
  }
  own_part.DiscardUnknownFields();
  on_answer(own_part.SerializeAsString());
}

HostGroup to_group(const controller::Group& group) {
  return {group.name(), {group.hosts().begin(), group.hosts().end()}};
}

/// In the vendor's words, the physical or the factory system descriptor.
std::string source_name(controller::Source source) {
  if (source == controller::DISCOVERED) return "psd";
  if (source == controller::FACTORY) return "fsd";
  return source == controller::BOTH ? "psd-fsd" : "";
}

HostRecord decode_host_record(const std::string& bytes) {
  controller::Summary summary;
  if (!summary.ParseFromString(bytes)) throw std::runtime_error("its answer is not a summary");
  if (summary.hosts().empty()) throw std::runtime_error("it knows no host of this node's name");
  const auto& host = summary.hosts(0);
  const auto& group = group_with(host.name(), summary.groups());
  return {.linked_hosts = static_cast<std::size_t>(host.linked_hosts_size()),
          .group = to_group(group),
          .pod = to_group(group_with(host.name(), group.pods())),
          .source = source_name(host.source()),
          .hall = host.place().hall(),
          .aisle = host.place().aisle(),
          .rack = host.place().rack(),
          .shelf = host.place().shelf()};
}

}  // namespace
}  // namespace polydra::tt

extern "C" const void* polydra_tt_fabric() {
  static constexpr polydra::tt::FabricModule table{
      POLYDRA_VERSION, polydra::tt::follow_agent, polydra::tt::decode_topology,
      polydra::tt::ask_controller, polydra::tt::decode_host_record};
  return &table;
}
