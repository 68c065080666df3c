// Makes the benchmark's timed calls, so that none of Python's time is in them.
//
//   stopwatch serve SOCKET   answers NodePrepareResources with nothing, until its input ends
//   stopwatch CA_FILE        takes a token, then an order on each line, and answers each with a
//   line
#include <fcntl.h>
#include <grpcpp/grpcpp.h>
#include <unistd.h>

#include <iostream>
#include <map>

#include "core/base/clock.hpp"
#include "core/base/error.hpp"
#include "core/base/fd.hpp"
#include "core/base/json.hpp"
#include "dra_v1.grpc.pb.h"
#include "tests/bench/stopwatch/claim_reader.hpp"

namespace polydra::bench {
namespace {

using namespace core;
using Plugin = k8s::io::kubelet::pkg::apis::dra::v1::DRAPlugin;

constexpr std::size_t record_size = 1024;
constexpr std::size_t block_size = 4096;

template <class Work>
double milliseconds_of(const Work& work) {
  const auto began = Clock::now();
  work();
  return std::chrono::duration<double, std::milli>(Clock::now() - began).count();
}

Json to_json(const dra::UnprepareResult& result) { return {{"error", result.error()}}; }

Json to_json(const dra::PrepareResult& result) {
  auto devices = Json::object();
  for (const auto& device : result.devices()) {
    const auto& ids = device.cdi_device_ids();
    devices[device.device_name()] = std::vector<std::string>(ids.begin(), ids.end());
  }
  return {{"error", result.error()}, {"devices", devices}};
}

/// A new file whose content and name both outlast a loss of power.
Json write_record(const std::string& directory) {
  const auto path = directory + "/record";
  const std::string record(record_size, 'x');
  const Fd opened(::open(directory.c_str(), O_RDONLY | O_DIRECTORY));
  const auto time = milliseconds_of([&] {
    const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0600));
    if (!file || ::write(file.get(), record.data(), record.size()) != std::ssize(record) ||
        ::fsync(file.get()) != 0 || ::fsync(opened.get()) != 0) {
      throw SystemError("write", path);
    }
  });
  ::unlink(path.c_str());
  return {{"ms", time}};
}

/// The least that outlasts a loss of power: a block of a file that is there already.
Json overwrite_record(const std::string& directory) {
  const auto path = directory + "/reused";
  const std::string block(block_size, 'x');
  const auto time = milliseconds_of([&] {
    const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT, 0600));
    if (!file || ::write(file.get(), block.data(), block.size()) != std::ssize(block) ||
        ::fdatasync(file.get()) != 0) {
      throw SystemError("write", path);
    }
  });
  return {{"ms", time}};
}

class Stopwatch {
 public:
  Stopwatch(std::string authority_file, std::string token)
      : reader_(std::move(authority_file), std::move(token)) {}

  Json obey(const Json& order) {
    const auto verb = text_of(order, "do");
    if (verb == "prepare") return call(&Plugin::Stub::NodePrepareResources, order);
    if (verb == "unprepare") return call(&Plugin::Stub::NodeUnprepareResources, order);
    if (verb == "get") return get(order);
    if (verb == "write") return write_record(text_of(order, "directory"));
    if (verb == "overwrite") return overwrite_record(text_of(order, "directory"));
    throw Error("there is no order {}", verb);
  }

 private:
  template <class Response>
  Json call(grpc::Status (Plugin::Stub::*method)(grpc::ClientContext*, const dra::ClaimsRequest&,
                                                 Response*),
            const Json& order) {
    const auto socket = text_of(order, "socket");
    auto& stub = stubs_[socket];
    if (!stub) {
      stub = Plugin::NewStub(
          grpc::CreateChannel("unix:" + socket, grpc::InsecureChannelCredentials()));
    }
    dra::ClaimsRequest request;
    for (const auto& given : items_of(order, "claims")) {
      auto* claim = request.add_claims();
      claim->set_namespace_(text_of(given, "namespace"));
      claim->set_name(text_of(given, "name"));
      claim->set_uid(text_of(given, "uid"));
    }
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + 45s);  // As the kubelet does.
    Response response;
    grpc::Status status;
    const auto time =
        milliseconds_of([&] { status = (*stub.*method)(&context, request, &response); });
    if (!status.ok()) throw Error("cannot call {}: {}", socket, status.error_message());
    auto results = Json::object();
    for (const auto& entry : response.claims()) results[entry.first] = to_json(entry.second);
    return {{"ms", time}, {"claims", results}};
  }

  Json get(const Json& order) {
    const auto urls = texts_of(order, "urls");
    const auto uids = texts_of(order, "uids");
    const bool packed = order.value("protobuf", false);
    const auto format = packed ? ClaimReader::Format::protobuf : ClaimReader::Format::json;
    std::vector<std::string> bodies;
    const auto time = milliseconds_of([&] { bodies = reader_.get(urls, format); });
    for (std::size_t i = 0; i < bodies.size(); ++i) {
      if (!bodies[i].starts_with(packed ? "k8s" : "{") ||
          bodies[i].find(uids.at(i)) == std::string::npos)
        throw Error("the answer for {} is not that claim, in the format asked for", urls[i]);
    }
    return {{"ms", time}};
  }

  ClaimReader reader_;
  std::map<std::string, std::unique_ptr<Plugin::Stub>> stubs_;
};

class EmptyPlugin : public Plugin::Service {
  grpc::Status NodePrepareResources(grpc::ServerContext* /*context*/,
                                    const dra::ClaimsRequest* /*request*/,
                                    dra::PrepareResponse* /*response*/) override {
    return grpc::Status::OK;
  }
};

void serve(const std::string& socket) {
  EmptyPlugin plugin;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("unix:" + socket, grpc::InsecureServerCredentials())
                          .RegisterService(&plugin)
                          .BuildAndStart();
  if (!server) throw Error("cannot listen on {}", socket);
  std::cout << "serving" << std::endl;
  std::cin.get();
}

void take_orders(const std::string& authority_file) {
  std::string line;
  std::getline(std::cin, line);
  Stopwatch stopwatch(authority_file, line);
  while (std::getline(std::cin, line)) {
    std::cout << to_text(stopwatch.obey(parse_json(line, "an order"))) << std::endl;
  }
}

}  // namespace
}  // namespace polydra::bench

int main(int count, char** words) {
  try {
    if (count == 3 && std::string_view(words[1]) == "serve") {
      polydra::bench::serve(words[2]);
    } else if (count == 2) {
      polydra::bench::take_orders(words[1]);
    } else {
      throw polydra::core::Error("only tests/bench/run starts this program");
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "stopwatch: " << error.what() << '\n';
    return 1;
  }
}
