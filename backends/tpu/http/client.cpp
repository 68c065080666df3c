#include "tpu/http/client.hpp"

#include <curl/curl.h>

#include <memory>
#include <stdexcept>

namespace polydra::tpu {
namespace {

constexpr long connect_timeout_ms = 2'000;
constexpr long timeout_ms = 10'000;
// This is the most that a metadata value may hold. It bounds the headers too.
constexpr std::size_t size_limit = std::size_t{256} << 10;

void require(CURLcode result) {
  if (result == CURLE_WRITE_ERROR) throw std::runtime_error("the response is too large");
  if (result != CURLE_OK) throw std::runtime_error(curl_easy_strerror(result));
}

std::size_t append(char* data, std::size_t /*one*/, std::size_t size, void* context) noexcept {
  auto& text = *static_cast<std::string*>(context);
  if (text.size() + size > size_limit) return 0;
  text.append(data, size);
  return size;
}

int abandon_if_stopped(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) noexcept {
  return static_cast<const std::stop_token*>(context)->stop_requested() ? 1 : 0;
}

HttpClient make_client(const char* header, const std::stop_token& stop) {
  require(curl_global_init(CURL_GLOBAL_DEFAULT));
  // One handle serves all requests, so that they share a connection.
  const std::shared_ptr<CURL> handle(curl_easy_init(), curl_easy_cleanup);
  const std::shared_ptr<curl_slist> list(curl_slist_append(nullptr, header), curl_slist_free_all);
  return [handle, list, stop](const std::string& url) {
    const auto set = [&](CURLoption option, auto value) {
      require(curl_easy_setopt(handle.get(), option, value));
    };
    HttpResponse response;
    std::string response_headers;
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_HTTPHEADER, list.get());
    set(CURLOPT_PROXY, "");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT_MS, connect_timeout_ms);
    set(CURLOPT_TIMEOUT_MS, timeout_ms);
    set(CURLOPT_HEADERFUNCTION, append);
    set(CURLOPT_HEADERDATA, &response_headers);
    set(CURLOPT_WRITEFUNCTION, append);
    set(CURLOPT_WRITEDATA, &response.body);
    set(CURLOPT_XFERINFOFUNCTION, abandon_if_stopped);
    set(CURLOPT_XFERINFODATA, &stop);
    set(CURLOPT_NOPROGRESS, 0L);
    require(curl_easy_perform(handle.get()));
    curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &response.status);
    return response;
  };
}

}  // namespace
}  // namespace polydra::tpu

extern "C" const void* polydra_tpu_http() {
  static constexpr polydra::tpu::HttpModule table{POLYDRA_VERSION, polydra::tpu::make_client};
  return &table;
}
