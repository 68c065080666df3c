#include "tpu/metrics/client.hpp"

#include <grpc/support/log.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/resource_quota.h>

#include <map>
#include <mutex>

#include "runtime_metrics.grpc.pb.h"

namespace polydra::tpu {
namespace {

namespace api = ::tpu::monitoring::runtime;
using Stub = std::unique_ptr<api::RuntimeMetricService::Stub>;

constexpr int largest_response = 32 << 10;
constexpr std::size_t memory_per_workload = std::size_t{1} << 20;

struct Call {
  MetricQuery* query = nullptr;
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncResponseReader<api::MetricResponse>> reader;
  api::MetricResponse response;
  grpc::Status status;
};

void start_grpc() {
  // gRPC logs what a peer does wrong, and a tenant must not be able to fill the log.
  gpr_set_log_function([](gpr_log_func_args*) {});
  // Otherwise gRPC shuts down with its last channel, which may wait for a peer.
  grpc_init();
}

Stub connect(const std::string& address, const std::string& port, int timeout_ms) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Otherwise a new channel inherits the back-off of the last one.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // In spite of its name, this also bounds an attempt to connect.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, timeout_ms);
  // gRPC checks a message's size only once it has received and decompressed all of it.
  arguments.SetMaxReceiveMessageSize(largest_response);
  arguments.SetResourceQuota(grpc::ResourceQuota().Resize(memory_per_workload));
  arguments.SetInt(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  const bool is_ipv6 = address.find(':') != std::string::npos;
  const auto target = (is_ipv6 ? "ipv6:[" + address + "]:" : "ipv4:" + address + ":") + port;
  return api::RuntimeMetricService::NewStub(
      grpc::CreateCustomChannel(target, grpc::InsecureChannelCredentials(), arguments));
}

void finish(const Call& call, bool was_parsed) {
  auto& [address, metric, samples, failure] = *call.query;
  // The status's message is left out, since the tenant chooses it.
  if (!call.status.ok()) {
    failure = "the call ended with gRPC status " + std::to_string(call.status.error_code());
  } else if (!was_parsed) {
    failure = "the response is not valid protobuf";
  }
  for (const auto& point : call.response.series().points()) {
    auto& sample = samples.emplace_back(Sample{.device = point.device().value().number()});
    if (point.gauge().has_as_double()) sample.value = point.gauge().as_double();
    if (point.gauge().has_as_int()) sample.value = static_cast<double>(point.gauge().as_int());
  }
}

void query(std::vector<MetricQuery>& queries, const std::string& port,
           std::chrono::milliseconds timeout) {
  const auto deadline = std::chrono::system_clock::now() + timeout;
  static std::once_flag started;
  std::call_once(started, start_grpc);
  std::map<std::string, Stub> stubs;
  grpc::CompletionQueue queue;
  std::vector<Call> calls(queries.size());
  for (std::size_t i = 0; i < calls.size(); ++i) {
    auto& stub = stubs[queries[i].address];
    if (!stub) stub = connect(queries[i].address, port, static_cast<int>(timeout.count()));
    api::MetricRequest request;
    request.set_metric_name(std::string(queries[i].metric->name));
    auto& call = calls[i];
    call.query = &queries[i];
    call.context.set_deadline(deadline);
    call.reader = stub->AsyncGetRuntimeMetric(&call.context, request, &queue);
    call.reader->Finish(&call.response, &call.status, &call);
  }
  queue.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue.Next(&tag, &ok);) finish(*static_cast<const Call*>(tag), ok);
}

}  // namespace
}  // namespace polydra::tpu

extern "C" const void* polydra_tpu_metrics() {
  static constexpr polydra::tpu::MetricsModule table{POLYDRA_VERSION, polydra::tpu::query};
  return &table;
}
