// Makes the benchmark's timed calls to a driver, so that none of Python's time is in them.
// It reads one JSON request from each line of its input, and answers each with one line.
#include <grpcpp/grpcpp.h>

#include <chrono>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "dra_v1.grpc.pb.h"

namespace polydra::bench {
namespace {

using Json = nlohmann::json;
using Plugin = k8s::io::kubelet::pkg::apis::dra::v1::DRAPlugin;

constexpr std::chrono::seconds kubelet_timeout{45};

Json to_json(const dra::UnprepareResult& result) { return {{"error", result.error()}}; }

Json to_json(const dra::PrepareResult& result) {
  auto devices = Json::object();
  for (const auto& device : result.devices()) {
    const auto& ids = device.cdi_device_ids();
    devices[device.device_name()] = std::vector<std::string>(ids.begin(), ids.end());
  }
  return {{"error", result.error()}, {"devices", devices}};
}

class Stopwatch {
 public:
  Json answer(const Json& request) {
    const std::string method = request.at("method");
    if (method == "prepare") return call(&Plugin::Stub::NodePrepareResources, request);
    if (method == "unprepare") return call(&Plugin::Stub::NodeUnprepareResources, request);
    throw std::runtime_error("there is no method " + method);
  }

 private:
  template <class Response>
  Json call(grpc::Status (Plugin::Stub::*method)(grpc::ClientContext*, const dra::ClaimsRequest&,
                                                 Response*),
            const Json& request) {
    const std::string socket = request.at("socket");
    auto& stub = stubs_[socket];
    if (!stub) {
      stub = Plugin::NewStub(
          grpc::CreateChannel("unix:" + socket, grpc::InsecureChannelCredentials()));
    }
    dra::ClaimsRequest claims;
    for (const auto& given : request.at("claims")) {
      auto* claim = claims.add_claims();
      claim->set_namespace_(given.at("namespace").get<std::string>());
      claim->set_name(given.at("name").get<std::string>());
      claim->set_uid(given.at("uid").get<std::string>());
    }
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + kubelet_timeout);
    Response response;
    const auto began = std::chrono::steady_clock::now();
    const auto status = (*stub.*method)(&context, claims, &response);
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - began;
    if (!status.ok()) {
      throw std::runtime_error("cannot call " + socket + ": " + status.error_message());
    }
    auto results = Json::object();
    for (const auto& entry : response.claims()) results[entry.first] = to_json(entry.second);
    return {{"ms", time.count()}, {"claims", results}};
  }

  std::map<std::string, std::unique_ptr<Plugin::Stub>> stubs_;
};

}  // namespace
}  // namespace polydra::bench

int main() {
  try {
    polydra::bench::Stopwatch stopwatch;
    for (std::string line; std::getline(std::cin, line);) {
      std::cout << stopwatch.answer(nlohmann::json::parse(line)) << std::endl;
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "stopwatch: " << error.what() << '\n';
    return 1;
  }
}
