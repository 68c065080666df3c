#include "tpu/grpc_calls.hpp"

#include <fmt/core.h>

#include <deque>
#include <map>

#include "tpu/curl.hpp"
#include "tpu/listeners.hpp"
#include "tpu/rules/grpc_wire.hpp"

namespace polydra::tpu {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t largest_answer = std::size_t{32} << 10;

/// Runs transfers side by side. They must outlive it.
class Batch {
 public:
  Batch() : multi_(POLYDRA_CURL(curl_multi_init)(), POLYDRA_CURL(curl_multi_cleanup)) {
    // libcurl 7.88 breaks a second stream on a connection that began with prior knowledge.
    require(POLYDRA_CURL(curl_multi_setopt)(multi_.get(), CURLMOPT_PIPELINING, CURLPIPE_NOTHING));
  }
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch() {
    for (const auto& entry : results_) remove_(multi_.get(), entry.first);
  }

  void add(const Transfer& transfer) {
    require(POLYDRA_CURL(curl_multi_add_handle)(multi_.get(), transfer.handle()));
    results_[transfer.handle()] = CURLE_OPERATION_TIMEDOUT;
  }

  void run_until(Clock::time_point deadline) {
    for (int running = 0;;) {
      require(POLYDRA_CURL(curl_multi_perform)(multi_.get(), &running));
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
      if (running == 0 || left.count() <= 0) break;
      require(POLYDRA_CURL(curl_multi_poll)(multi_.get(), nullptr, 0,
                                            static_cast<int>(left.count()), nullptr));
    }
    int queued = 0;
    while (const auto* news = POLYDRA_CURL(curl_multi_info_read)(multi_.get(), &queued)) {
      if (news->msg == CURLMSG_DONE) results_[news->easy_handle] = news->data.result;
    }
  }

  [[nodiscard]] CURLcode result_of(const Transfer& transfer) const {
    return results_.at(transfer.handle());
  }

 private:
  static void require(CURLMcode result) {
    if (result != CURLM_OK) throw std::runtime_error(POLYDRA_CURL(curl_multi_strerror)(result));
  }

  decltype(&curl_multi_remove_handle) remove_ = POLYDRA_CURL(curl_multi_remove_handle);
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_;
  std::map<CURL*, CURLcode> results_;
};

std::set<std::string> addresses_of(const std::vector<GrpcCall>& calls) {
  std::set<std::string> addresses;
  for (const auto& call : calls) addresses.insert(call.address);
  return addresses;
}

void aim(const Transfer& transfer, const GrpcCall& call, const std::string& port,
         const std::string& method) {
  const bool is_ipv6 = call.address.find(':') != std::string::npos;
  const auto url = fmt::format("http://{}:{}{}", is_ipv6 ? "[" + call.address + "]" : call.address,
                               port, method);
  const auto body = grpc_frame(call.request);
  transfer.set(CURLOPT_URL, url.c_str());
  transfer.set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE});
  transfer.set(CURLOPT_FRESH_CONNECT, 1L);
  transfer.set(CURLOPT_FORBID_REUSE, 1L);
  transfer.set(CURLOPT_POSTFIELDSIZE, static_cast<long>(body.size()));
  transfer.set(CURLOPT_COPYPOSTFIELDS, body.data());
}

GrpcAnswer answer_of(Transfer& transfer, CURLcode result) {
  try {
    const auto response = transfer.finish(result);
    return {.message = grpc_message(response.headers, response.body)};
  } catch (const std::runtime_error& error) {
    return {.failure = error.what()};
  }
}

}  // namespace

std::vector<GrpcAnswer> call_all(const std::vector<GrpcCall>& calls, const std::string& port,
                                 const std::string& method, std::chrono::milliseconds timeout) {
  if (calls.empty()) return {};
  const auto deadline = Clock::now() + timeout;
  // libcurl takes 3 MB, which a node whose workloads serve nothing need never spend.
  if (!is_curl_loaded() && !any_listens(addresses_of(calls), port, deadline)) {
    return std::vector(calls.size(), GrpcAnswer{.failure = "nothing listens at port " + port});
  }
  const std::vector<std::string> headers{"content-type: application/grpc", "te: trailers",
                                         fmt::format("grpc-timeout: {}m", timeout.count())};
  std::deque<Transfer> transfers;
  Batch batch;
  for (const auto& call : calls) {
    aim(transfers.emplace_back(headers, Transfer::Limits{timeout, largest_answer}), call, port,
        method);
    batch.add(transfers.back());
  }
  batch.run_until(deadline);
  std::vector<GrpcAnswer> answers;
  answers.reserve(calls.size());
  for (auto& transfer : transfers)
    answers.push_back(answer_of(transfer, batch.result_of(transfer)));
  return answers;
}

}  // namespace polydra::tpu
