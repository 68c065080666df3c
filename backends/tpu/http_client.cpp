#include "tpu/http_client.hpp"

namespace polydra::tpu {
namespace {

constexpr long connect_timeout_ms = 2'000;
// The size is the most that a metadata value may hold.
constexpr Transfer::Limits limits{std::chrono::seconds(10), std::size_t{256} << 10};

int abandon_if_stopped(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) noexcept {
  return static_cast<const std::stop_token*>(context)->stop_requested() ? 1 : 0;
}

}  // namespace

HttpClient::HttpClient(const std::string& header, std::stop_token stop)
    : stop_(std::move(stop)), transfer_({header}, limits) {
  transfer_.set(CURLOPT_CONNECTTIMEOUT_MS, connect_timeout_ms);
  transfer_.set(CURLOPT_XFERINFOFUNCTION, abandon_if_stopped);
  transfer_.set(CURLOPT_XFERINFODATA, &stop_);
  transfer_.set(CURLOPT_NOPROGRESS, 0L);
}

Transfer::Response HttpClient::get(const std::string& url) {
  transfer_.set(CURLOPT_URL, url.c_str());
  return transfer_.finish(POLYDRA_CURL(curl_easy_perform)(transfer_.handle()));
}

}  // namespace polydra::tpu
