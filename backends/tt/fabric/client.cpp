#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>

#include <chrono>
#include <stdexcept>

#include "agent.grpc.pb.h"
#include "tt/fabric/topology.hpp"

namespace polydra::tt {
namespace {

using namespace std::chrono_literals;
namespace wire = fabricmanager::agent;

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

void follow(const std::string& address, const std::stop_token& stop,
            const std::function<void(const std::string&)>& on_answer) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Otherwise a new channel inherits the back-off of the last one.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  const auto agent = wire::AgentService::NewStub(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));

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
  const auto cause = status.error_message();
  throw std::runtime_error("the agent does not answer" + (cause.empty() ? "" : " (" + cause + ")"));
}

std::vector<Link> to_links(const google::protobuf::RepeatedPtrField<wire::Link>& given) {
  std::vector<Link> links;
  links.reserve(given.size());
  for (const auto& link : given) {
    links.push_back({link.own_id(), link.own_channel(), link.peer_id(), link.peer_channel()});
  }
  return links;
}

Topology decode(const std::string& bytes) {
  wire::Answer answer;
  if (!answer.ParseFromString(bytes)) throw std::runtime_error("its answer is not a topology");
  const auto& host = answer.host();
  if (!host.error().empty()) throw std::runtime_error("its discovery failed: " + host.error());
  if (answer.status() != 0 || host.asics().empty()) {
    throw std::runtime_error("it has discovered no chips yet");
  }
  Topology topology{.links = to_links(host.links()), .exits = to_links(host.exits())};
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

}  // namespace
}  // namespace polydra::tt

extern "C" const void* polydra_tt_fabric() {
  static constexpr polydra::tt::FabricModule table{POLYDRA_VERSION, polydra::tt::follow,
                                                   polydra::tt::decode};
  return &table;
}
